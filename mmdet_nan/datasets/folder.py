"""Opening a data folder: labels in any format and layout become checked records."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from mmdet_nan.datasets.files import ImageIndex, Listing, stem, without_suffix
from mmdet_nan.datasets.fitting import fit_boxes, stated_frame
from mmdet_nan.datasets.formats import coco, voc, yolo
from mmdet_nan.datasets.formats.labels import Labels
from mmdet_nan.datasets.images import ImageError, read_header
from mmdet_nan.datasets.options import DataOptions
from mmdet_nan.datasets.records import DataError, Problem, Record, name_key, tidy
from mmdet_nan.datasets.split_lists import in_other_splits, read_lists, splits_by_place
from mmdet_nan.errors import InputError

READERS = {"voc": voc.read, "coco": coco.read, "yolo": yolo.read}
UNLABELLED = "has no label file, so it is left out"


@dataclass(frozen=True)
class Folder:
    """What a data folder holds.

    Attributes:
        ids: For every image file, usable or not, its id.
        records: The labelled images that have no fault, by id.
        splits: The folder's own split, if any, as ids of records.
        problems: Faults of single files. The images of fatal ones are not among the records.
        notes: Other things that the user should hear.
    """

    root: Path
    label_format: str
    ids: dict[str, str]
    records: dict[str, Record]
    splits: dict[str, list[str]] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes that have a box, in alphabetical order."""
        names = {box.name for record in self.records.values() for box in record.boxes}
        return tuple(sorted(names, key=name_key))

    def refuse_faults(self, options: DataOptions) -> None:
        """Raise one error for all fatal problems, unless the user chose to skip them."""
        if (faults := [p for p in self.problems if p.fatal]) and not options.skip_bad:
            raise DataError(self.root, faults)

    def select(self, ids: Sequence[str], options: DataOptions) -> list[Record]:
        """Return the records of a split, refusing faults and images that have gone since."""
        self.refuse_faults(options)
        gone = [id_ for id_ in ids if id_ not in self.records]
        if gone and not options.skip_bad:
            cause = "is in the split, but the image or its labels have gone"
            raise DataError(self.root, (Problem(id_, cause) for id_ in gone))
        if len(gone) == len(ids):
            raise InputError(f"{self.root} has no usable image of the split.")
        return [self.records[id_] for id_ in ids if id_ in self.records]

    def summary(self) -> list[str]:
        """Return the notes, a line for skipped faults, and a line for each kind of warning."""
        notes = list(self.notes)
        if faults := [problem for problem in self.problems if problem.fatal]:
            first = f"{faults[0].file}: {faults[0].cause}"
            notes.append(f"Faults skipped: {len(faults)}, the first being {first}.")
        warnings = [problem for problem in self.problems if not problem.fatal]
        example = {problem.cause: problem.file for problem in reversed(warnings)}
        for cause, count in Counter(problem.cause for problem in warnings).items():
            others = f" The same holds for {count - 1} more." if count > 1 else ""
            notes.append(f"{example[cause]} {cause}.{others}")
        return notes

    def known_to(self, classes: Sequence[str], ids: Iterable[str]) -> "Folder":
        """Return the folder with a fault for each of these ids that has a class the model lacks."""
        known = set(map(name_key, classes))
        advice = f"the model knows only {', '.join(classes)}; use --rename OLD=NEW or --leave-out"
        return self.without(
            {
                id_: f"has the class {box.name!r}, but {advice}"
                for id_ in self.records.keys() & ids
                for box in self.records[id_].boxes
                if name_key(box.name) not in known
            }
        )

    def without(self, causes: dict[str, str]) -> "Folder":
        """Return the folder with these ids turned from records into fatal problems."""
        faults = [Problem(file, causes[id_]) for file, id_ in self.ids.items() if id_ in causes]
        return replace(
            self,
            records={id_: record for id_, record in self.records.items() if id_ not in causes},
            splits=_usable(self.splits, self.records.keys() - causes.keys()),
            problems=self.problems + faults,
        )

    def with_lists(self, lists: Path) -> "Folder":
        """Return the folder with the split that the lists in another folder give."""
        listing = Listing(lists)
        if folds := [f for f in lists.glob("fold*") if f.is_dir()]:
            raise InputError(f"{lists} holds folds. Name one, such as {min(folds)}.")
        splits, problems = read_lists(listing, ImageIndex(self.ids))
        if not splits and not any(problem.fatal for problem in problems):
            raise InputError(
                f"{lists} has no train.txt that lists images. `mmdet-nan split` writes one."
            )
        faults = [problem._replace(file=str(lists / problem.file)) for problem in problems]
        return _with_splits(replace(self, problems=self.problems + faults), splits)


def read_folder(root: str | Path, options: DataOptions, lists: Path | None = None) -> Folder:
    """Read every label and image header. Faults of single files are collected, not raised.

    Args:
        lists: A folder of lists that replace the data's own split.
    """
    folder = _read_listing(Listing(Path(root)), options.label_format, options.exif_boxes)
    return _settle_names(folder.with_lists(lists) if lists else folder, options)


@lru_cache(maxsize=2)
def _read_listing(listing: Listing, label_format: str | None, exif_boxes: str | None) -> Folder:
    """Cached, as one training run opens its folder for the plan and for each dataset."""
    index = ImageIndex(listing.images)
    label_format, all_labels, notes = _read_labels(listing, index, label_format)
    folder = Folder(listing.root, label_format, _ids(listing.images), {}, notes=notes)
    by_image: dict[str, list[Labels]] = defaultdict(list)
    for labels in all_labels:
        images = [image for image in labels.images if not in_other_splits(image, labels.file)]
        if len(images) == 1:
            by_image[images[0]].append(labels)
        else:
            absent = f"may describe {' or '.join(images)}" if images else None
            folder.problems.append(_fault(labels, labels.fault or absent or "its image is missing"))
    for image in listing.images:
        if image in by_image:
            _add_record(folder, image, by_image[image], exif_boxes)
        else:
            folder.problems.append(Problem(image, UNLABELLED, fatal=False))
    splits, problems = read_lists(listing, index)
    folder.problems.extend(problems)
    by_place = splits_by_place({i: [labels.file for labels in by_image[i]] for i in by_image})
    return _with_splits(folder, splits if "train" in splits else by_place | splits)


def _read_labels(
    listing: Listing, index: ImageIndex, label_format: str | None
) -> tuple[str, list[Labels], list[str]]:
    """Read the format that is named, or else the one that labels the most images."""
    names = [label_format] if label_format else list(READERS)
    found = {name: list(READERS[name](listing, index)) for name in names}
    labelled = {
        name: {image for labels in found[name] if not labels.fault for image in labels.images}
        for name in names
    }
    best = max(names, key=lambda name: (len(labelled[name]), len(found[name])))
    if not found[best]:
        raise InputError(
            f"{listing.root} has {len(listing.images)} images and no "
            f"{' or '.join(map(str.upper, names))} labels. "
            "Name the folder that holds both the images and their labels."
        )
    notes = [
        f"Read the {best.upper()} labels. For the {name.upper()} labels, which cover "
        f"{len(labelled[name])} images, pass --label-format {name}."
        for name in names
        if name != best and labelled[name]
    ]
    return best, found[best], notes


def _add_record(folder: Folder, image: str, found: list[Labels], exif_boxes: str | None) -> None:
    labels, path = found[0], folder.root / image
    try:
        if labels.fault:
            raise ValueError(labels.fault)
        for other in found[1:]:
            if other.fault or sorted(other.boxes) != sorted(labels.boxes):
                raise ValueError(f"labels {image}, which {other.file} labels differently")
        header = read_header(path)
        boxes = fit_boxes(labels, header, exif_boxes)
    except ImageError as error:
        folder.problems.append(Problem(image, error.cause))
    except ValueError as error:
        folder.problems.append(_fault(labels, str(error)))
    else:
        id_ = folder.ids[image]
        folder.records[id_] = Record(id_, path, *header.upright_size, boxes)
        if boxes and not (stated_frame(labels, header) or exif_boxes):
            doubt = "has EXIF rotation; its boxes are taken as drawn upright (see --exif-boxes)"
            folder.problems.append(Problem(image, doubt, fatal=False))


def _fault(labels: Labels, cause: str) -> Problem:
    return Problem(labels.file, f"{labels.name}: {cause}" if labels.name else cause)


def _ids(images: list[str]) -> dict[str, str]:
    """Give each file the shortest of name, path, and path with suffix that no other file has."""
    uses = Counter(name_key(form) for i in images for form in {stem(i), without_suffix(i)})
    return {
        image: next(
            (f for f in (stem(image), without_suffix(image)) if uses[name_key(f)] == 1), image
        )
        for image in images
    }


def _with_splits(folder: Folder, files: dict[str, list[str]]) -> Folder:
    ids = {name: [folder.ids[file] for file in split] for name, split in files.items()}
    return replace(folder, splits=_usable(ids, folder.records))


def _usable(splits: dict[str, list[str]], ids: Collection[str]) -> dict[str, list[str]]:
    kept = {name: [id_ for id_ in split if id_ in ids] for name, split in splits.items()}
    return {name: split for name, split in kept.items() if split}


def _settle_names(folder: Folder, options: DataOptions) -> Folder:
    """Rename and leave out classes, and give each the spelling that most of its boxes have."""
    uses = Counter(box.name for record in folder.records.values() for box in record.boxes)
    spelling = {name_key(name): tidy(name) for name in sorted(uses, key=lambda n: (uses[n], n))}
    unused = [name for name in options.rename if name_key(name) not in spelling]
    spelling |= {name_key(new): tidy(new) for new in options.rename.values()}
    unused += [name for name in options.leave_out if name_key(name) not in spelling]
    renamed = {name_key(old): name_key(new) for old, new in options.rename.items()}
    left_out = set(map(name_key, options.leave_out))
    keys = {name: renamed.get(name_key(name), name_key(name)) for name in uses}
    final = {n: spelling[key] for n, key in keys.items() if not {name_key(n), key} & left_out}
    records = folder.records
    if any(final.get(name) != name for name in uses):
        records = {
            id_: replace(
                r, boxes=tuple(b._replace(name=final[b.name]) for b in r.boxes if b.name in final)
            )
            for id_, r in records.items()
        }
    notes = [f"No box has the class {name!r}, so it is not renamed or left out." for name in unused]
    if folder.label_format == "yolo" and final and all(map(str.isdigit, final.values())):
        notes.append("The classes have only numbers. Name them in data.yaml or with --rename.")
    return replace(folder, records=records, notes=folder.notes + notes)
