# NAN and our form of the Noise Block.
_base_ = "./row_pixel_nb.py"

model = dict(roi_head=dict(type="NANRoIHead"))
