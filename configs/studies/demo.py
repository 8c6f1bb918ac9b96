# What `mmdet-nan demo` compares. faster_rcnn_r18_nan_sonar, which trains more layers under stronger
# noise, needs a longer schedule than this.
rows = {"plain": "row_plain", "noise-trained": "row_pixel_nb_nan"}
levels = [0.25, 0.5, 1]
folds = 0
iters = 400
