# Plain Faster R-CNN for a CPU.
_base_ = [
    "./_base_/faster_rcnn_r18_c4.py",
    "./_base_/data_256.py",
    "./_base_/schedule_cpu.py",
    "./_base_/runtime.py",
]
