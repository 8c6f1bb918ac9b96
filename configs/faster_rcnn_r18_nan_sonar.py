# NAN and the Noise Block on pixels, with the default recipe's views and sonar noises.
_base_ = [
    "./_base_/faster_rcnn_r18_c4.py",
    "./_base_/data_robust.py",
    "./_base_/schedule_cpu.py",
    "./_base_/runtime.py",
]

model = dict(
    backbone=dict(noise_block=dict(on="pixels")),
    roi_head=dict(type="NANRoIHead"),
)
# The Noise Block makes the uncorrelated speckle.
_base_.train_dataloader.dataset.pipeline[-2] = dict(
    type="RayleighSpeckle", severity=(1, 5), prob=0.3
)
