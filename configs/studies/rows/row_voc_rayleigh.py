# NAN and the Noise Block on photographs: Rayleigh noise, gamma = 1.
_base_ = "./row_voc_plain.py"

model = dict(backbone=dict(noise_block=dict(on="features")), roi_head=dict(type="NANRoIHead"))
