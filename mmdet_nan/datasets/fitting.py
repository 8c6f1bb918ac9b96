"""Fitting labels to their image: its size, its EXIF rotation and its border."""

from mmdet_nan.datasets.formats.labels import Labels
from mmdet_nan.datasets.images import Header
from mmdet_nan.datasets.records import Box

# A box that passes the border by more than this share of the image was drawn on another image.
MAX_OVERHANG = 0.2


def fit_boxes(labels: Labels, header: Header, exif_boxes: str | None) -> tuple[Box, ...]:
    """Return the boxes in pixels of the upright image, or raise ValueError with the cause."""
    stored_size = header.width, header.height
    if labels.size not in (None, stored_size, header.upright_size):
        stated, real = ("{:g}x{:g}".format(*size) for size in (labels.size, header.upright_size))
        raise ValueError(f"states a size of {stated}, but the image is {real}")
    is_stored = (stated_frame(labels, header) or exif_boxes) == "stored"
    width, height = stored_size if is_stored else header.upright_size
    boxes = labels.boxes
    if labels.relative:
        boxes = [box.scaled(width, height) for box in boxes]
    boxes = [_inside(box, width, height) for box in boxes]
    return tuple(_set_upright(box, header) for box in boxes) if is_stored else tuple(boxes)


def stated_frame(labels: Labels, header: Header) -> str | None:
    """Tell whether boxes were drawn on the "upright" or the "stored" pixels, if the labels show.

    They do where the rotation swaps width and height, and the labels state a size.
    """
    if header.orientation == 1:
        return "upright"
    if labels.size is None or header.upright_size == (header.width, header.height):
        return None
    return "upright" if labels.size == header.upright_size else "stored"


def _inside(box: Box, width: int, height: int) -> Box:
    clipped = box.clipped(width, height)
    overhang = max(
        -box.xmin / width, -box.ymin / height, box.xmax / width - 1, box.ymax / height - 1
    )
    if not box.name:
        fault = "has no class name"
    elif box.xmax < box.xmin or box.ymax < box.ymin:
        fault = "is inverted"
    elif not box.area:
        fault = "is empty"
    elif overhang > MAX_OVERHANG or not clipped.area:
        fault = f"lies far outside the {width}x{height} image"
    elif max(box.corners) <= 1 and box.area < 1:
        fault = "is in fractions of the image, not in pixels"
    else:
        return clipped
    corners = ", ".join(f"{value:g}" for value in box.corners)
    raise ValueError(f"the box {box.name}({corners}) {fault}")


def _set_upright(box: Box, header: Header) -> Box:
    transpose, mirror_x, mirror_y = header.turn
    width, height = header.upright_size
    xmin, ymin, xmax, ymax = box.corners
    if transpose:
        xmin, ymin, xmax, ymax = ymin, xmin, ymax, xmax
    if mirror_x:
        xmin, xmax = width - xmax, width - xmin
    if mirror_y:
        ymin, ymax = height - ymax, height - ymin
    return Box(box.name, xmin, ymin, xmax, ymax, box.difficult)
