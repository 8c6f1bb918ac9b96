# Eq. 4 minimised as written, with one variance for each image in the Noise Block.
_base_ = "./row_nan_nb.py"

_noise = dict(objective="minimise")
model = dict(backbone=dict(noise_block=dict(cells=1, noise=_noise)), roi_head=dict(noise=_noise))
