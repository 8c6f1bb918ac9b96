# A-Fast-RCNN: Fast R-CNN with learned occlusion.
_base_ = "./row_fast.py"

model = dict(
    roi_head=dict(type="NANRoIHead", noise=dict(type="OcclusionAdversary"), divergence_weight=0)
)
