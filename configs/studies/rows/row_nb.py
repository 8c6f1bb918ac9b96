# The paper's Noise Block alone.
_base_ = "./row_plain.py"

model = dict(backbone=dict(noise_block=dict(on="features")))
