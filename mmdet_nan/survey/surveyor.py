"""A trained detector for surveys of any size."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any
from warnings import warn

import numpy as np

from mmdet_nan.engine.detector import Detector
from mmdet_nan.errors import needing_extra
from mmdet_nan.survey.contacts import Contact
from mmdet_nan.survey.options import SurveyOptions
from mmdet_nan.survey.raster import Raster, Size
from mmdet_nan.survey.sources import open_raster
from mmdet_nan.survey.tiling import Tiling, search

# For a model whose training images are not on record: the paper's size, and mmdet's usual limit.
UNRECORDED = Tiling(Size(600, 600), 1333)
# An image up to this much larger than the largest training image is still seen whole.
LEEWAY = 1.25


class Surveyor:
    """Finds the contacts in images, mosaics and recordings.

    Example:
        >>> surveyor = Surveyor("work_dirs/wrecks", SurveyOptions(min_score=0.5))
        >>> for contact in surveyor("line_12.xtf"):
        ...     print(contact.name, contact.place.latitude, contact.place.longitude)

    Args:
        run: A run folder, or a `Detector`, for any other way of loading one.
    """

    def __init__(
        self,
        run: str | Path | Detector,
        options: SurveyOptions | None = None,
        cfg_options: Mapping[str, Any] | None = None,
    ) -> None:
        self.options = options = options or SurveyOptions()
        if options.crs:
            with needing_extra("survey", "--crs"):
                from mmdet_nan.survey.geodesy import check_crs
            check_crs(options.crs)
        if isinstance(run, str | Path):
            run = Detector(run, cfg_options=cfg_options)
        self.detector = run
        record, self.tiling = self.detector.record, UNRECORDED
        if options.tile:
            self.tiling = Tiling(Size(options.tile, options.tile), options.tile)
        elif record and record.image_size and record.longest_side:
            self.tiling = Tiling(Size(*record.image_size), LEEWAY * record.longest_side)

    def __call__(self, source: str | Path | np.ndarray) -> list[Contact]:
        """Return the contacts in a file, or in a grey or BGR array, best first.

        What there is to say about the file, such as that it is truncated, comes as a warning.
        """
        with self.open(source) as raster:
            contacts = self.search(raster)
        for note in raster.notes:
            warn(f"{raster.name}: {note}", stacklevel=2)
        return contacts

    def open(self, source: str | Path | np.ndarray) -> AbstractContextManager[Raster]:
        """Open a source in a `with` block, to read its pixels as well as search it."""
        return open_raster(source, self.options)

    def search(self, raster: Raster) -> list[Contact]:
        """Return the contacts of an open source, best first."""
        detect = partial(self.detector, min_score=self.options.min_score)
        boxes, labels, scores = (field.tolist() for field in search(raster, detect, self.tiling))
        return [
            Contact(raster.name, self.detector.classes[label], score, box, raster.locate(box))
            for box, label, score in zip(map(tuple, boxes), labels, scores, strict=True)
        ]
