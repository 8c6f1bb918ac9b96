# What `mmdet-nan demo` compares.
rows = {"plain": "row_plain", "noise-trained": "row_nan_pixel_nb"}
levels = [0.25, 0.5, 1]
folds = 0
iters = 400
