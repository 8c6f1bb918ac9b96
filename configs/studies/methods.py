# Table 1. Differences are taken from the first row.
rows = {
    "Faster R-CNN, two-stage schedule": "row_plain",
    "Faster R-CNN": "row_one_stage",
    "Fast R-CNN": "row_fast",
    "OHEM": "row_ohem",
    "A-Fast-RCNN": "row_a_fast",
    "NAN": "row_nan",
}
