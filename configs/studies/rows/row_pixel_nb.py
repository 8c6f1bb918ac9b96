# Our form of the Noise Block alone.
_base_ = "./row_plain.py"

model = dict(backbone=dict(noise_block=dict(on="pixels")))
