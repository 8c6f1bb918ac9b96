"""Find contacts in images of any size, GeoTIFF mosaics and XTF recordings."""

import argparse
import sys
from pathlib import Path

from mmdet_nan.cli import mim_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", help="a run folder")
    add("sources", nargs="+", metavar="FILES", help="images, mosaics, recordings, or folders")
    add("--out", type=Path, required=True, metavar="DIR", help="for the results")
    add("--min-score", type=float, default=0.3, help="from 0 to 1 (default: %(default)s)")
    add("--tile", type=int, metavar="PIXELS", help="a tile's side (default: as in training)")
    add("--crs", help="the coordinate system of files that name none, such as EPSG:32619")
    add("--voc", action="store_true", help="write tiles and contacts as model-labelled VOC")
    add("--write-tiles", action="store_true", help="write tiles without boxes, for labelling")
    add = parser.add_argument_group("recordings").add_argument
    add("--channel-pair", type=int, default=1, metavar="N", help="of several (default: the first)")
    add("--port-order", metavar="ORDER", help="far-first or near-first (default: the echoes tell)")
    mim_options.add_cfg_options(parser)


def run(args: argparse.Namespace) -> int:
    from mmdet_nan.survey import SurveyOptions, Surveyor
    from mmdet_nan.survey.results import write_results
    from mmdet_nan.survey.sources import list_sources

    options = SurveyOptions(args.min_score, args.tile, args.crs, args.channel_pair, args.port_order)
    sources = list_sources(args.sources)
    surveyor = Surveyor(args.run, options, mim_options.cfg_options(args))
    summary = write_results(surveyor, sources, args.out, args.voc, args.write_tiles)
    for kind, messages in (("warning", summary.notes), ("error", summary.failures)):
        for message in messages:
            print(f"{kind}: {message}", file=sys.stderr)
    print(f"{summary} See {args.out / 'contacts.html'} and {args.out / 'contacts.csv'}")
    return 1 if summary.failures else 0
