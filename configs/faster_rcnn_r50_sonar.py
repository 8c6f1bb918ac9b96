_base_ = "./faster_rcnn_r101_sonar.py"

model = dict(
    pretrained="timm/resnet50.tv_in1k",
    backbone=dict(depth=50),
    roi_head=dict(shared_head=dict(depth=50)),
)
