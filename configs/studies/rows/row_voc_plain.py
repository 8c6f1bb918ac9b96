# Faster R-CNN on photographs: whole images, flipped left to right only.
_base_ = "./row_plain.py"

_base_.train_dataloader.dataset.pipeline[4:-1] = [dict(type="RandomFlip", prob=0.5)]  # after Resize
train_dataloader = dict(dataset=dict(crops=None))
