"""One HTML file of the best contacts, which needs nothing beside it."""

import heapq
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import Any

import cv2
import numpy as np

MAX_CARDS = 500


class Page:
    """Keeps a card for each of the best `MAX_CARDS` contacts."""

    def __init__(self) -> None:
        self._cards: list[tuple[float, int, str]] = []

    def add(self, row: Mapping[str, Any], draw: Callable[[], np.ndarray]) -> None:
        """Offer a row of `Contact.row`. Its thumbnail is drawn only if it is among the best."""
        rank = row["score"], -row["id"]
        if len(self._cards) < MAX_CARDS:
            heapq.heappush(self._cards, (*rank, _card(row, draw())))
        elif rank > self._cards[0][:2]:
            heapq.heapreplace(self._cards, (*rank, _card(row, draw())))

    def write(self, path: Path, summary: str, messages: Sequence[str]) -> None:
        """Write the page, with `messages` about single files above the cards."""
        if len(self._cards) == MAX_CARDS:
            summary += f" The best {MAX_CARDS} are shown; contacts.csv has all."
        template = Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))
        page = template.substitute(
            summary=escape(summary),
            messages="".join(f"<li>{escape(message)}</li>" for message in messages),
            cards="\n".join(card for *_, card in sorted(self._cards, reverse=True)),
        )
        path.write_text(page, encoding="utf-8", errors="replace")


def _card(row: Mapping[str, Any], picture: np.ndarray) -> str:
    jpeg = b64encode(cv2.imencode(".jpg", picture)[1].tobytes()).decode()
    title = escape(f"{row['id']} · {row['class']}")
    facts = "".join(f"<dt>{name}</dt><dd>{escape(text)}</dd>" for name, text in _facts(row))
    return (
        f'<article><img src="data:image/jpeg;base64,{jpeg}" alt="Contact {title}">'
        f"<h2>{title}<span>{row['score']:.2f}</span></h2><dl>{facts}</dl></article>"
    )


def _facts(row: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if row["latitude"] is not None:
        yield "Lat, lon", f"{row['latitude']:.6f}, {row['longitude']:.6f}"
    if row["width_m"] is not None and row["length_m"] is not None:
        yield "Size", f"{row['width_m']:.1f} \N{MULTIPLICATION SIGN} {row['length_m']:.1f} m"
    if row["side"]:
        across = "" if row["ground_range_m"] is None else f"{row['ground_range_m']:.1f} m to "
        yield "Ping", f"{row['ping']}, {across}{row['side']}"
    yield "File", row["image"]
    if row["note"]:
        yield "Note", row["note"]
