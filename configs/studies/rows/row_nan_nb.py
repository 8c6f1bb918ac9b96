# NAN and the Noise Block, in the paper's form.
_base_ = "./row_nb.py"

model = dict(roi_head=dict(type="NANRoIHead"))
