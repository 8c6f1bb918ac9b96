# The default recipe on ResNet-18, held to the input size and training time of row_plain.
_base_ = "../../faster_rcnn_r18_sonar_robust.py"

follow_data = None
train_cfg = dict(max_iters=2000)
if "{{$NAN_BACKBONE:r18}}" not in ["r18"]:
    raise ValueError("This row is for the backbone r18 only.")
