"""A table of each image's group or scene, from the user or from `mmdet-nan split`."""

import csv
from pathlib import Path

from mmdet_nan.datasets.files import ImageIndex, read_text
from mmdet_nan.datasets.folder import Folder
from mmdet_nan.datasets.records import name_key
from mmdet_nan.errors import InputError
from mmdet_nan.tables import FORMULA_STARTS

_IMAGE_HEADINGS = {"image", "id", "file", "filename", "image_id"}
_GROUP_HEADINGS = {"group", "scene"}


def read_groups(path: Path, folder: Folder) -> tuple[dict[str, str], list[str]]:
    """Return the group of each id that the table names, and notes on the rows that fit no image.

    The table has the image, then the group; or any columns, two of them headed image and group.
    """
    text = read_text(path)
    delimiter = max(",;\t|", key=text.count)
    reader = csv.reader(text.splitlines(True), delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, cells) for row in reader if any(cells := list(map(_plain, row)))]
    image_column, group_column, rows = _columns(path, rows)
    index, unknown = ImageIndex(folder.ids), []
    groups: dict[str, str] = {}
    for line, cells in rows:
        cells += [""] * (max(image_column, group_column) + 1)
        name, group = cells[image_column], name_key(cells[group_column])
        found = index.find(name)
        if len(found) > 1:
            raise InputError(f"{path}, line {line}: {name!r} may be {' or '.join(found)}.")
        if not found and line != rows[0][0]:  # The first row may be a heading.
            unknown.append(name)
        if found and group and groups.setdefault(folder.ids[found[0]], group) != group:
            raise InputError(f"{path}, line {line}: {name!r} is already in another group.")
    if not groups:
        raise InputError(f"{path} has no row of image,group for an image in {folder.root}.")
    notes = [
        f"{len(unknown)} rows of {path.name} fit no image, such as {n!r}." for n in unknown[:1]
    ]
    if ungrouped := len(folder.records.keys() - groups.keys()):
        notes.append(f"{path.name} gives no group for {ungrouped} images.")
    return groups, notes


def _columns(
    path: Path, rows: list[tuple[int, list[str]]]
) -> tuple[int, int, list[tuple[int, list[str]]]]:
    """Return the columns of image and group, and the rows below their headings."""
    for position, (_, cells) in enumerate(rows):
        images = [n for n, cell in enumerate(cells) if cell.lower() in _IMAGE_HEADINGS]
        groups = [n for n, cell in enumerate(cells) if cell.lower() in _GROUP_HEADINGS]
        if len(images) == len(groups) == 1:
            return images[0], groups[0], rows[position + 1 :]
    if any(any(cells[2:]) for _, cells in rows):
        raise InputError(f"{path} has more than two columns. Head two of them image and group.")
    return 0, 1, rows


def _plain(cell: str) -> str:
    """Drop the apostrophe that keeps a spreadsheet from reading a name as a formula."""
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell
