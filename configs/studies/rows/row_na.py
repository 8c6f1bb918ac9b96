# Faster R-CNN with speckle on the training images (noise augmentation).
_base_ = "./row_plain.py"

_base_.train_dataloader.dataset.pipeline.insert(-1, dict(type="SpeckleNoise", variance=(0, 1)))
