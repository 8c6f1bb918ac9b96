# NAN and the Noise Block with speckle on the training images (noise augmentation).
_base_ = "./row_nan_nb.py"

_base_.train_dataloader.dataset.pipeline.insert(-1, dict(type="SpeckleNoise", variance=(0, 1)))
