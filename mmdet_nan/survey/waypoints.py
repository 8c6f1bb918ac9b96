"""Contacts with positions, for a GIS and for a chart plotter. Both formats are WGS84."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

Rows = Sequence[Mapping[str, Any]]


def write_geojson(path: Path, rows: Rows) -> None:
    """Write a point for each row of `Contact.row`, with the row as its properties."""
    features = [
        {
            "type": "Feature",
            "id": row["id"],
            "geometry": {"type": "Point", "coordinates": [row["longitude"], row["latitude"]]},
            "properties": row,
        }
        for row in rows
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}, indent=1))


def write_gpx(path: Path, rows: Rows) -> None:
    """Write a waypoint for each row. Its name starts with the id, as plotters shorten names."""
    gpx = Element("gpx", version="1.1", creator="mmdet_nan")
    gpx.set("xmlns", "http://www.topografix.com/GPX/1/1")
    for row in rows:
        point = SubElement(gpx, "wpt", lat=f"{row['latitude']:.7f}", lon=f"{row['longitude']:.7f}")
        about = filter(None, [f"score {row['score']:.2f} in {row['image']}", row["note"]])
        for tag, text in (("name", f"{row['id']} {row['class']}"), ("desc", "; ".join(about))):
            SubElement(point, tag).text = printable(text)
    indent(gpx)
    ElementTree(gpx).write(path, encoding="utf-8", xml_declaration=True)


def printable(text: str) -> str:
    """Replace control characters and undecodable bytes, which a file name may have and XML not."""
    return "".join(character if character.isprintable() else "_" for character in text)
