# Fast R-CNN with online hard example mining.
_base_ = "./row_fast.py"

model = dict(train_cfg=dict(rcnn=dict(sampler=dict(type="OHEMSampler"))))
