# The same with NAN, and the Noise Block for its speckle, at the same odds and levels.
_base_ = "./row_robust.py"

model = dict(
    backbone=dict(noise_block=dict(on="pixels", prob=0.45, noise=dict(budget=0.75))),
    roi_head=dict(type="NANRoIHead"),
)
_base_.train_dataloader.dataset.pipeline[-2] = dict(
    type="RayleighSpeckle", severity=(1, 5), prob=0.3
)
