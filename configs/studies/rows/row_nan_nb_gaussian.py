# NAN and the Noise Block with Gaussian noise on the training images.
_base_ = "./row_nan_nb.py"

_base_.train_dataloader.dataset.pipeline.insert(-1, dict(type="GaussianNoise", variance=(0, 1)))
