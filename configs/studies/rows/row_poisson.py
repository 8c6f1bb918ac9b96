# Faster R-CNN with Poisson noise on the training images.
_base_ = "./row_plain.py"

_base_.train_dataloader.dataset.pipeline.insert(-1, dict(type="PoissonNoise"))
