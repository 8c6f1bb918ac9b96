# Faster R-CNN on the second stage of the schedule only.
_base_ = "./row_plain.py"

train_cfg = dict(max_iters=round(_base_.train_cfg.max_iters * (1 - _base_.train_cfg.plain_share)))
if isinstance(_base_.param_scheduler, dict):  # the paper's steps; a cosine follows by itself
    param_scheduler = dict(steps=[(60 / 80, 0.1)])
