# Figure 3: speckle of variance 0 to 1, in steps of 0.1.
_base_ = "../faster_rcnn_r101_nan_sonar.py"

test_cfg = dict(type="SweepLoop", noise="speckle")
