# Fast R-CNN, on the proposals of an RPN that is frozen after half of the schedule.
_base_ = "./row_plain.py"

model = dict(type="FixedProposalRCNN")
train_cfg = dict(plain_share=0.5)
