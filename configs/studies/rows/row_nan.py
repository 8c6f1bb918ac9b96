# NAN alone.
_base_ = "./row_plain.py"

model = dict(roi_head=dict(type="NANRoIHead"))
