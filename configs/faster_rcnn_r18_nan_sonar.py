# NAN, and the Noise Block on pixels.
_base_ = "./faster_rcnn_r18_sonar.py"

model = dict(
    backbone=dict(
        # A quarter of the images stay clean. The others get a variance of up to 1.5.
        noise_block=dict(on="pixels", prob=0.75, noise=dict(budget=0.75)),
        # The first layers and batch norm meet the noise first, so they learn too.
        frozen_stages=-1,
        norm_eval=False,
        norm_cfg=dict(requires_grad=True),
    ),
    roi_head=dict(type="NANRoIHead"),
)
