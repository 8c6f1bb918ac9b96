# A light feature pyramid at strides 8, 16 and 32, which covers boxes from about 20 pixels up.
_base_ = "./faster_rcnn.py"
_strides, _channels = [8, 16, 32], 128

model = dict(
    neck=dict(type="FPN", out_channels=_channels, num_outs=3),
    rpn_head=dict(
        in_channels=_channels,
        feat_channels=_channels,
        anchor_generator=dict(scales=[2.5, 4, 6.3], strides=_strides),
    ),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=_channels, featmap_strides=_strides),
        bbox_head=dict(type="Shared2FCBBoxHead", in_channels=_channels, fc_out_channels=512),
    ),
    train_cfg=dict(
        rpn_proposal=dict(nms_pre=200, max_per_img=100), rcnn=dict(sampler=dict(num=32))
    ),
    test_cfg=dict(rpn=dict(nms_pre=200, max_per_img=50)),
)
