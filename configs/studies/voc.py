# Table 3. Give one folder with the 07+12 trainval images as train and the 2007 test images as val.
# The paper's figure is mAP_11pt in results.csv.
rows = {"plain": "row_voc_plain", "Rayleigh": "row_voc_rayleigh", "Gaussian": "row_voc_gaussian"}
noise = ["speckle", "gaussian"]
levels = [0.1]
folds = 0
