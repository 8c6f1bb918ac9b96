# The same with additive Gaussian noise: gamma = 0.
_base_ = "./row_voc_rayleigh.py"

_noise = dict(distribution="gaussian", gamma=0)
model = dict(backbone=dict(noise_block=dict(noise=_noise)), roi_head=dict(noise=_noise))
