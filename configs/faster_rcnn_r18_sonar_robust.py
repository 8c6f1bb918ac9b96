# The default recipe on ResNet-18, in half the time. Its batch norm learns the noise too.
_base_ = "./faster_rcnn_sonar_robust.py"

model = dict(
    pretrained="timm/resnet18.tv_in1k",
    backbone=dict(_delete_=True, type="ResNet", depth=18, out_indices=(1, 2, 3), norm_eval=False),
    neck=dict(in_channels=[128, 256, 512]),
)
optim_wrapper = dict(
    optimizer=dict(lr=6e-4), paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.25)))
)
