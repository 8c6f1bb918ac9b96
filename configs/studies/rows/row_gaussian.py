# Faster R-CNN with Gaussian noise on the training images.
_base_ = "./row_plain.py"

_base_.train_dataloader.dataset.pipeline.insert(-1, dict(type="GaussianNoise", variance=(0, 1)))
