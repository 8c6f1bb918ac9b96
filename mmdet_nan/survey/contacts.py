"""What a survey finds."""

from dataclasses import asdict, dataclass, fields
from typing import Any

Corners = tuple[float, float, float, float]


@dataclass(frozen=True)
class Place:
    """Where a contact lies and how large it is, as far as its file tells. The rest is None.

    Attributes:
        latitude: In WGS84 degrees, of the box's centre.
        width_m: The box's size along x, which in a recording is across the track.
        length_m: Its size along y.
        ping: The recording's own number of the ping at the box's centre.
        side: "port" or "starboard".
        note: Why there is no position, or what was assumed for it.
    """

    latitude: float | None = None
    longitude: float | None = None
    width_m: float | None = None
    length_m: float | None = None
    ping: int | None = None
    side: str | None = None
    slant_range_m: float | None = None
    ground_range_m: float | None = None
    note: str | None = None


@dataclass(frozen=True)
class Contact:
    """One object.

    Attributes:
        image: The file it was found in. Empty for an array.
        name: Its class.
        box: (xmin, ymin, xmax, ymax) in pixels of the whole image, mosaic or waterfall.
    """

    image: str
    name: str
    score: float
    box: Corners
    place: Place

    def row(self, id_: int) -> dict[str, Any]:
        """Return the values of `COLUMNS`: degrees to about a centimetre, as are metres."""
        place = (
            round(value, 2 if key.endswith("_m") else 7) if isinstance(value, float) else value
            for key, value in asdict(self.place).items()
        )
        box = (round(edge, 1) for edge in self.box)
        values = self.image, self.name, round(self.score, 4), *box, id_, *place
        return dict(zip(COLUMNS, values, strict=True))


COLUMNS = (
    *("image", "class", "score", "xmin", "ymin", "xmax", "ymax", "id"),
    *(field.name for field in fields(Place)),
)
