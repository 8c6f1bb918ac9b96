"""The report's charts, one panel each, so that they reflow on a narrow screen."""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mmdet_nan.evaluation.error_types import ERROR_TYPES
from mmdet_nan.evaluation.report.results import Difference, Results, heat_tables
from mmdet_nan.evaluation.resampling import Estimate
from mmdet_nan.evaluation.sweep.protocol import KINDS, Condition

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444")
_DASHES = ("-", "--", ":", "-.")
_ERROR_COLOURS = ("#9ecae1", "#fdd26e", "#f4956b", "#b9a2d4", "#e4e4e4")
_WIDTH, _HEIGHT, _ROW_HEIGHT = 4.4, 3.3, 0.45  # In inches.
_STYLE: Any = {
    "text.parse_math": False,  # Names are the user's, and may hold a dollar sign.
    "text.usetex": False,
    "svg.fonttype": "none",  # The browser then finds glyphs for any script.
    "svg.hashsalt": "",
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ececec",
}

Legend = dict[str, Any]


class Chart(NamedTuple):
    """An SVG file, named without the user's text, and the section of the report it belongs to."""

    section: str
    file: str
    title: str
    svg: bytes


def charts(results: Results) -> Iterator[Chart]:
    """Draw every chart for which there are data."""
    protocol = results.protocol
    firsts = list({pair.model: pair for pair in reversed(results.differences)}.values())[::-1]
    for kind in protocol.kinds:
        yield _chart("map", kind, kind, partial(_map_curves, results, kind))
        if firsts:
            yield _chart("difference", kind, kind, partial(_differences, results, firsts, kind))
    if len(protocol.kinds) > 1:
        for number, (title, rows) in enumerate(heat_tables(results).items(), 1):
            yield _chart("heat", str(number), title, partial(_heat_map, protocol.kinds, rows))
    for condition in protocol.showcases[:2]:
        tag = str(condition).replace(" ", "-")
        yield _chart("errors", tag, str(condition), partial(_errors, results, condition))
        for number, name in enumerate(results.classes, 1):
            if any(model.objects.get(name) for model in results.models):
                few = " (few scenes)" * any(name in m.few_scenes for m in results.models)
                draw = partial(_precision_recall, results, condition, name)
                yield _chart("precision", f"{number}-{tag}", f"{name}{few}, {condition}", draw)
    recorded = [part.variances for m in results.models for part in m.parts if part.variances]
    for owner in sorted({owner for variances in recorded for owner in variances["counts"]}):
        draw = partial(_variances, results, owner)
        yield _chart("variances", owner.lower(), f"predicted by {owner}", draw)


def _chart(section: str, tag: str, title: str, draw: Callable[[Axes], Legend]) -> Chart:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((_WIDTH, _HEIGHT))
        axes = figure.add_subplot()
        legend = draw(axes)
        axes.set_title(textwrap.fill(title, 42), loc="left", fontweight="bold")
        if labels := [textwrap.fill(label, 46) for label in legend]:
            columns = max(1, 46 // (max(map(len, labels)) + 6))
            below = -0.02, -0.17 * _HEIGHT / figure.get_figheight()
            place: Any = {"loc": "upper left", "bbox_to_anchor": below, "frameon": False}
            axes.legend(legend.values(), labels, ncols=columns, columnspacing=1, **place)
        file = io.BytesIO()
        figure.savefig(file, format="svg", bbox_inches="tight", metadata={"Date": None})
    return Chart(section, f"{section}-{tag}.svg", title, file.getvalue())


def _make_room(axes: Axes, rows: int) -> None:
    """Make the chart tall enough that each row's name stays clear of the next row."""
    cast(Figure, axes.figure).set_figheight(max(_HEIGHT, rows * _ROW_HEIGHT))


def _look(results: Results, name: str) -> dict[str, Any]:
    """A model keeps its colour and dashes in every chart."""
    turn, index = divmod([model.name for model in results.models].index(name), len(_COLOURS))
    return {"color": _COLOURS[index], "linestyle": _DASHES[turn % len(_DASHES)]}


def _band(
    axes: Axes, results: Results, kind: str, name: str, values: Mapping[Condition, Estimate]
) -> Any:
    series, look = results.protocol.series(kind), _look(results, name)
    levels = [condition.level for condition in series]
    value, low, high = np.transpose([values[condition] for condition in series])
    axes.fill_between(levels, low, high, color=look["color"], alpha=0.14, linewidth=0)
    axes.set_xlabel("highest " * KINDS[kind].mixed + KINDS[kind].unit)
    return axes.plot(levels, value, marker="o", markersize=3.5, **look)[0]


def _map_curves(results: Results, kind: str, axes: Axes) -> Legend:
    axes.set(ylim=(0, 102), ylabel="mAP (%)")
    return {
        m.name: _band(axes, results, kind, m.name, {c: s.mean for c, s in m.scores.items()})
        for m in results.models
    }


def _differences(results: Results, pairs: Sequence[Difference], kind: str, axes: Axes) -> Legend:
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set_ylabel("difference in mAP (points)")
    return {
        f"{pair.model} minus {pair.baseline}": _band(
            axes, results, kind, pair.model, pair.by_condition
        )
        for pair in pairs
    }


def _heat_map(kinds: Sequence[str], rows: Mapping[str, Sequence[float]], axes: Axes) -> Legend:
    table = np.array([*rows.values()])
    table = np.column_stack([table, table.mean(1)])
    table = np.vstack([table, table.mean(0)])
    _make_room(axes, len(table))
    axes.imshow(table, cmap="Blues", vmin=0, vmax=160, aspect="auto")  # Black text stays legible.
    for (row, column), value in np.ndenumerate(table):
        axes.text(column, row, f"{value:.0f}", ha="center", va="center")
    axes.set_xticks(range(len(kinds) + 2), ["clean", *kinds, "mean"], rotation=35, ha="right")
    axes.set_yticks(range(len(table)), [textwrap.fill(name, 18) for name in [*rows, "mean"]])
    axes.grid(False)
    return {}


def _precision_recall(results: Results, condition: Condition, name: str, axes: Axes) -> Legend:
    axes.set(xlim=(0, 1.02), ylim=(0, 1.03), xlabel="recall", ylabel="precision")
    legend = {}
    for model in results.models:
        if model.objects.get(name):
            [precision], [recall] = model.curves[condition][name]
            label = f"{model.name}, AP {model.scores[condition].by_class[name].value:.1f}"
            steps = np.r_[0, recall], np.r_[precision, 0]
            [legend[label]] = axes.step(*steps, where="post", **_look(results, model.name))
    return legend


def _errors(results: Results, condition: Condition, axes: Axes) -> Legend:
    counts = np.array([np.sum([*m.scores[condition].errors.values()], 0) for m in results.models])
    shares = 100 * counts / counts.sum(1, keepdims=True)
    starts, rows = shares.cumsum(1) - shares, np.arange(len(shares))
    _make_room(axes, len(rows))
    legend = {}
    for name, colour, share, start in zip(
        ERROR_TYPES, _ERROR_COLOURS, shares.T, starts.T, strict=True
    ):
        legend[name] = axes.barh(rows, share, 0.5, start, color=colour)
        figures = [f"{value:.0f}" if value >= 5 else "" for value in share]
        axes.bar_label(legend[name], figures, label_type="center")
    for row, model in enumerate(results.models):
        axes.text(0.5, row - 0.28, model.name, va="bottom", clip_on=True)
    axes.set(xlim=(0, 100), ylim=(len(rows) - 0.6, -0.7), yticks=[], xlabel="top detections (%)")
    return legend


def _variances(results: Results, owner: str, axes: Axes) -> Legend:
    axes.set(xlabel="variance", ylabel="share of predictions (%)")
    legend, widest = {}, 0.0
    for model in results.models:
        found = [p.variances for p in model.parts if p.variances and owner in p.variances["counts"]]
        if found:
            counts, edges = np.sum([v["counts"][owner] for v in found], 0), found[0]["edges"]
            with_nb = "with NB" if "NB" in found[0]["counts"] else "without NB"
            label = f"{model.name}, {with_nb}" if owner == "NAN" else model.name
            shares = 100 * counts / max(counts.sum(), 1)
            legend[label] = axes.stairs(shares, edges, linewidth=1.5, **_look(results, model.name))
            widest = max(widest, edges[np.flatnonzero(counts).max(initial=0) + 1])
    axes.set_xlim(0, widest * 1.05)
    return legend
