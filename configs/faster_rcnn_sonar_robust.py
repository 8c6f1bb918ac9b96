# The default recipe: ConvNeXt-T with a feature pyramid, trained under a mix of sonar noises.
_base_ = [
    "./_base_/faster_rcnn_fpn.py",
    "./_base_/data_robust.py",
    "./_base_/schedule_cpu.py",
    "./_base_/runtime.py",
]

model = dict(
    pretrained="timm/convnext_tiny.in12k_ft_in1k",
    backbone=dict(type="ConvNeXt", frozen_stages=1, drop_path=0.1),
    neck=dict(in_channels=[192, 384, 768]),
)

# The schedule grows with the number of images, and the input size where objects are small.
follow_data = dict(iters=120)
train_cfg = dict(max_iters=None)
# New layers learn faster than pretrained ones.
optim_wrapper = dict(
    optimizer=dict(lr=5e-4), paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.2)))
)
