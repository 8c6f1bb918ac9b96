# A small detector for a CPU: ResNet-18 C4 at 256x256.
_base_ = [
    "./_base_/faster_rcnn_c4.py",
    "./_base_/data_256.py",
    "./_base_/schedule_cpu.py",
    "./_base_/runtime.py",
]

model = dict(
    pretrained="timm/resnet18.tv_in1k",
    backbone=dict(depth=18),
    rpn_head=dict(
        in_channels=256, feat_channels=256, anchor_generator=dict(scales=[1.5, 3, 5, 8, 12])
    ),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=256),
        shared_head=dict(depth=18),
        bbox_head=dict(in_channels=512),
    ),
    train_cfg=dict(
        rpn_proposal=dict(nms_pre=600, max_per_img=100),
        rcnn=dict(sampler=dict(num=16)),
    ),
    test_cfg=dict(rpn=dict(nms_pre=600, max_per_img=50)),
)
