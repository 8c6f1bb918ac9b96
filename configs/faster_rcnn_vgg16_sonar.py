# The paper's other baseline: VGG16, with fc6 and fc7 as the RoI head.
_base_ = [
    "./_base_/faster_rcnn.py",
    "./_base_/data_600.py",
    "./_base_/schedule_paper.py",
    "./_base_/runtime.py",
]

model = dict(
    pretrained="timm/vgg16.tv_in1k",
    backbone=dict(type="VGG16", frozen_stages=2),
    rpn_head=dict(in_channels=512, feat_channels=512),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=512),
        bbox_head=dict(type="Shared2FCBBoxHead", in_channels=512, fc_out_channels=4096),
    ),
    train_cfg=dict(rcnn=dict(sampler=dict(num=256))),
)
