# Faster R-CNN for as many iterations as the other rows. Every row inherits its backbone from
# here: r18, or what the environment variable NAN_BACKBONE says (r50, r101, vgg16).
_base_ = "../../faster_rcnn_{{$NAN_BACKBONE:r18}}_sonar.py"
