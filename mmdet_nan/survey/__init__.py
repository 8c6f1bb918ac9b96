"""Using a trained detector on a survey: large images, XTF recordings and GeoTIFF mosaics.

`sources` opens each as a `Raster`, `tiling` and `merging` find its objects, and `results` writes
them down. Start reading at `surveyor`.
"""

from mmdet_nan.survey.contacts import Contact, Place
from mmdet_nan.survey.options import SurveyOptions
from mmdet_nan.survey.surveyor import Surveyor

__all__ = ["Contact", "Place", "SurveyOptions", "Surveyor"]
