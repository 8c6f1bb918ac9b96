# ResNet-101 up to stride 16 (C4), with its last stage as the RoI head.
_base_ = "./faster_rcnn.py"
_frozen_norm = dict(type="BN", requires_grad=False)

model = dict(
    pretrained="timm/resnet101.tv_in1k",
    backbone=dict(
        type="ResNet",
        depth=101,
        num_stages=3,
        strides=(1, 2, 2),
        dilations=(1, 1, 1),
        out_indices=(2,),
        frozen_stages=1,
        norm_cfg=_frozen_norm,
    ),
    rpn_head=dict(in_channels=1024, feat_channels=1024),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=1024),
        shared_head=dict(type="ResLayer", depth=101, norm_cfg=_frozen_norm),
        bbox_head=dict(type="BBoxHead", with_avg_pool=True, roi_feat_size=4, in_channels=2048),
    ),
)
