"""The user's choices about how a survey is read and searched."""

from dataclasses import dataclass

from mmdet_nan.errors import InputError

PORT_ORDERS = ("far-first", "near-first")
MIN_TILE = 32


@dataclass(frozen=True)
class SurveyOptions:
    """How to read and search a survey.

    Attributes:
        min_score: Weaker detections are left out.
        tile: The side of a tile in pixels. By default a tile has the training images' size.
        crs: The coordinate system of files that name no usable one, such as "EPSG:32619".
        channel_pair: Which port and starboard channels of a recording to read, counted from 1.
        port_order: How a recording stores its port samples. By default the echoes tell.
    """

    min_score: float = 0.3
    tile: int | None = None
    crs: str | None = None
    channel_pair: int = 1
    port_order: str | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.min_score <= 1:
            raise InputError(f"--min-score must lie between 0 and 1, not {self.min_score}.")
        if self.tile is not None and self.tile < MIN_TILE:
            raise InputError(f"--tile must be at least {MIN_TILE} pixels, not {self.tile}.")
        if self.channel_pair < 1:
            raise InputError(f"--channel-pair counts from 1, so it cannot be {self.channel_pair}.")
        if self.port_order not in (None, *PORT_ORDERS):
            raise InputError(f"--port-order is {' or '.join(PORT_ORDERS)}, not {self.port_order}.")
