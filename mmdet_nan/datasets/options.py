"""The user's choices about how a data folder is read."""

from dataclasses import dataclass, field

from mmdet_nan.errors import InputError

LABEL_FORMATS = ("voc", "coco", "yolo")
EXIF_FRAMES = ("upright", "stored")


@dataclass(frozen=True)
class DataOptions:
    """How to read a folder. All fields are plain data, so they survive JSON and configs.

    Attributes:
        rename: Old class name to new. Two classes given one name are merged.
        leave_out: Classes, by old or new name, whose boxes become background.
        skip_bad: Go on without the images that have a fault, instead of stopping.
        groups: A CSV file of image and group. A group, such as a survey line, is never divided.
        scene_search: Whether to look for images of one scene by their pixels. By default
            always before a split is made, and otherwise unless the folder is very large.
        label_format: Which labels to read in a folder that has several kinds.
        exif_boxes: Whether boxes were drawn on the "upright" or the "stored" pixels of an image
            with EXIF rotation, for labels whose stated size does not tell.
    """

    rename: dict[str, str] = field(default_factory=dict)
    leave_out: list[str] = field(default_factory=list)
    skip_bad: bool = False
    groups: str | None = None
    scene_search: bool | None = None
    label_format: str | None = None
    exif_boxes: str | None = None

    def __post_init__(self) -> None:
        names = [self.leave_out] if isinstance(self.leave_out, str) else self.leave_out
        object.__setattr__(self, "leave_out", [str(name) for name in names])
        object.__setattr__(self, "rename", {str(a): str(b) for a, b in self.rename.items()})
        for option, choices in (("label_format", LABEL_FORMATS), ("exif_boxes", EXIF_FRAMES)):
            if (value := getattr(self, option)) not in (None, *choices):
                raise InputError(f"{option} must be one of {', '.join(choices)}, not {value!r}.")
