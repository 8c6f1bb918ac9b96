# Faster R-CNN with salt and pepper on the training images.
_base_ = "./row_plain.py"

_base_.train_dataloader.dataset.pipeline.insert(-1, dict(type="SaltPepperNoise", amount=0.1))
