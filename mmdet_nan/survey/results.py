"""Searching many files, and writing all that `detect` leaves in its folder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from tqdm import tqdm

from mmdet_nan.datasets.images import write_image
from mmdet_nan.datasets.records import name_key
from mmdet_nan.errors import InputError
from mmdet_nan.survey.contacts import COLUMNS
from mmdet_nan.survey.labelling import TileFolder
from mmdet_nan.survey.page import Page
from mmdet_nan.survey.pictures import overview, thumbnail
from mmdet_nan.survey.surveyor import Surveyor
from mmdet_nan.survey.waypoints import printable, write_geojson, write_gpx
from mmdet_nan.tables import write_table

_OUTPUTS = (
    *(f"contacts.{suffix}" for suffix in ("csv", "html", "geojson", "gpx")),
    *("pictures", "voc", "tiles"),
)


@dataclass
class Summary:
    """What `write_results` did.

    Attributes:
        located: The rows of the contacts that have a position.
        notes: A message for each thing to know about a file that was searched.
        failures: A message for each file that could not be read.
    """

    files: int = 0
    contacts: int = 0
    located: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        contacts = f"{self.contacts} contact{'s' * (self.contacts != 1)}"
        located = f", {len(self.located)} with a position" if self.located else ""
        return f"{contacts} in {self.files} file{'s' * (self.files != 1)}{located}."


def write_results(
    surveyor: Surveyor, sources: Sequence[Path], out: Path, voc: bool = False, tiles: bool = False
) -> Summary:
    """Search the sources and write their contacts into `out`. An unreadable one stops no other.

    Args:
        voc: Also write the tiles with their contacts, as a model-labelled VOC folder.
        tiles: Also write the tiles alone, for labelling from scratch.
    """
    if earlier := [name for name in _OUTPUTS if (out / name).exists()]:
        raise InputError(f"{out} holds earlier contacts ({earlier[0]}). Choose another --out.")
    (out / "pictures").mkdir(parents=True)
    folders = [
        TileFolder(out / name, surveyor.tiling, with_boxes=name == "voc")
        for name, wanted in (("voc", voc), ("tiles", tiles))
        if wanted
    ]
    summary, page, classes, ids = Summary(), Page(), surveyor.detector.classes, count(1)

    def search(path: Path, stem: str) -> list[dict[str, Any]]:
        with surveyor.open(path) as raster:
            contacts = surveyor.search(raster)
            write_image(out / "pictures" / f"{stem}.jpg", overview(raster, contacts, classes))
            for folder in folders:
                folder.add(raster, stem, contacts)
            rows = [contact.row(next(ids)) for contact in contacts]
            for contact, row in zip(contacts, rows, strict=True):
                page.add(row, partial(thumbnail, raster, contact, classes))
        unplaced = (row["note"] for row in rows if row["note"] and row["latitude"] is None)
        summary.notes += [f"{path}: {note}" for note in dict.fromkeys([*raster.notes, *unplaced])]
        return rows

    def table() -> Iterator[Any]:
        named = list(zip(sources, _stems(sources), strict=True))
        for path, stem in tqdm(named, "Detecting", unit="file", delay=1, disable=len(named) < 2):
            try:
                rows = search(path, stem)
            except InputError as error:
                summary.failures.append(str(error))
                continue
            summary.files += 1
            summary.contacts += len(rows)
            summary.located += [row for row in rows if row["latitude"] is not None]
            yield from (row.values() for row in rows)

    write_table(out / "contacts.csv", COLUMNS, table())
    page.write(out / "contacts.html", str(summary), summary.failures + summary.notes)
    if summary.located:
        write_geojson(out / "contacts.geojson", summary.located)
        write_gpx(out / "contacts.gpx", summary.located)
    return summary


def _stems(sources: Sequence[Path]) -> Iterator[str]:
    """Yield a name for each source's files. Namesakes from other folders get a number."""
    taken = set()
    for number, path in enumerate(sources, 1):
        stem = printable(path.stem)
        while name_key(stem) in taken:
            stem = f"{stem}_{number}"
        taken.add(name_key(stem))
        yield stem
