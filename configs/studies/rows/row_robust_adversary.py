# The default recipe on ResNet-18 with NAN, and the Noise Block in place of its random speckle,
# at the same mean variance.
_base_ = "../../faster_rcnn_r18_sonar_robust.py"

model = dict(
    backbone=dict(noise_block=dict(on="pixels", noise=dict(budget=0.34))),
    roi_head=dict(type="NANRoIHead"),
)
_base_.train_dataloader.dataset.pipeline[-2] = dict(
    type="RayleighSpeckle", severity=(1, 5), prob=0.3
)
