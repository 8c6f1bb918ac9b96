# What `mmdet-nan demo` compares.
rows = {"plain": "faster_rcnn_r18_sonar", "noise-trained": "faster_rcnn_r18_nan_sonar"}
levels = [0.25, 0.5, 1]
folds = 0
iters = 400
