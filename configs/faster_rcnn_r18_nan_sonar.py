# NAN, and the Noise Block on pixels.
_base_ = "./faster_rcnn_r18_sonar.py"

model = dict(
    backbone=dict(noise_block=dict(on="pixels")),
    roi_head=dict(type="NANRoIHead"),
)
