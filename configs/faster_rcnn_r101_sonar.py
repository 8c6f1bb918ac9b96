# The paper's baseline, on the paper's schedule.
_base_ = [
    "./_base_/faster_rcnn_c4.py",
    "./_base_/data_600.py",
    "./_base_/schedule_paper.py",
    "./_base_/runtime.py",
]
