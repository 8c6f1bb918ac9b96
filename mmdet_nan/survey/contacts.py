"""From images to a list of contacts, and pictures that show them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tqdm import tqdm

from mmdet_nan.datasets.drawing import draw_boxes
from mmdet_nan.datasets.files import Listing
from mmdet_nan.datasets.images import read_image, write_image
from mmdet_nan.engine.detector import Detector
from mmdet_nan.errors import InputError
from mmdet_nan.tables import write_table

COLUMNS = ("image", "class", "score", "xmin", "ymin", "xmax", "ymax")


@dataclass
class Summary:
    """What `find_contacts` did.

    Attributes:
        failures: A message for each file that could not be read.
    """

    images: int = 0
    contacts: int = 0
    failures: list[str] = field(default_factory=list)


def list_images(paths: Iterable[str | Path]) -> list[Path]:
    """Return the files named, and the images under the folders named, each once."""
    images: list[Path] = []
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"There is no file or folder {path}.")
        found = [path / name for name in Listing(path).images] if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path} holds no image.")
        images += found
    return list(dict.fromkeys(images))


def find_contacts(detector: Detector, images: list[Path], out: Path, min_score: float) -> Summary:
    """Write `contacts.csv` and `pictures/` into `out`. An unreadable image stops no other."""
    table, pictures = out / "contacts.csv", out / "pictures"
    if table.exists() or pictures.exists():
        raise InputError(f"{out} holds earlier contacts or pictures. Choose another --out.")
    pictures.mkdir(parents=True)
    summary = Summary()

    def rows() -> Iterator[tuple[object, ...]]:
        for number, path in enumerate(tqdm(images, "Detecting", unit="image", delay=1), 1):
            try:
                image = read_image(path)
            except InputError as error:
                summary.failures.append(str(error))
                continue
            boxes, labels, scores = detector(image, min_score)
            names = [detector.classes[label] for label in labels]
            captions = [f"{name} {score:.2f}" for name, score in zip(names, scores, strict=True)]
            picture = pictures / f"{path.stem}.jpg"
            while picture.exists():  # A namesake from another folder.
                picture = picture.with_stem(f"{picture.stem}_{number}")
            write_image(picture, draw_boxes(image, boxes, captions, labels))
            summary.images += 1
            summary.contacts += len(names)
            for name, score, box in zip(names, scores.tolist(), boxes.tolist(), strict=True):
                yield str(path), name, round(score, 4), *(round(edge, 1) for edge in box)

    write_table(table, COLUMNS, rows())
    return summary
