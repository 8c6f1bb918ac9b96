# NAN and the Noise Block with salt and pepper on the training images.
_base_ = "./row_nan_nb.py"

_base_.train_dataloader.dataset.pipeline.insert(-1, dict(type="SaltPepperNoise", amount=0.1))
