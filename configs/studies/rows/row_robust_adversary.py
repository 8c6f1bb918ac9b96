# The same with NAN, and the Noise Block in place of its random speckle, at equal mean variance.
_base_ = "./row_robust.py"

model = dict(
    backbone=dict(noise_block=dict(on="pixels", noise=dict(budget=0.34))),
    roi_head=dict(type="NANRoIHead"),
)
_base_.train_dataloader.dataset.pipeline[-2] = dict(
    type="RayleighSpeckle", severity=(1, 5), prob=0.3
)
