# The control for faster_rcnn_r18_nan_sonar: its views, palettes and sampling, without any noise.
_base_ = [
    "../../_base_/faster_rcnn_r18_c4.py",
    "../../_base_/data_robust.py",
    "../../_base_/schedule_cpu.py",
    "../../_base_/runtime.py",
]

_base_.train_dataloader.dataset.pipeline[5:-1] = []  # after RandomPalette
