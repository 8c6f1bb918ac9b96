# The paper's form: Rayleigh noise with gamma = 1, on features in both NAN and the Noise Block.
_base_ = "../faster_rcnn_r50_sonar.py"

model = dict(
    backbone=dict(noise_block=dict(on="features")),
    roi_head=dict(type="NANRoIHead"),
)
