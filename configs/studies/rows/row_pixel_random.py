# Its control: the same noise, shared out by chance.
_base_ = "./row_pixel_nb.py"

model = dict(backbone=dict(noise_block=dict(noise=dict(objective="random"))))
