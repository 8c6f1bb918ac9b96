"""The results as plain data, for results.csv and results.json."""

import math
from typing import Any

from mmdet_nan import __version__
from mmdet_nan.evaluation.error_types import ERROR_TYPES, NEAR_IOU
from mmdet_nan.evaluation.matching import IOU_THRESHOLD
from mmdet_nan.evaluation.report.results import FEW_SCENES, ModelResult, Results
from mmdet_nan.evaluation.resampling import RESAMPLES, Estimate

CONVENTIONS = {
    "AP": f"In percent, at IoU {IOU_THRESHOLD} in continuous coordinates, as the area under the "
    "interpolated precision-recall curve. Difficult objects count neither way. mAP is the mean "
    "over the classes that have objects.",
    "Noise": "Applied after resizing, with one draw for each pixel that its channels share, then "
    "clipped and rounded. Variances are on the scale where white is 1, and speckle is "
    "image + image * n with normal n. Level 0 is the clean set. The noise depends only on the "
    "seed, the resized image and the condition.",
    "Intervals": f"95% percentile intervals from {RESAMPLES} resamples of whole scenes, stratified "
    "by each scene's rarest class. They leave out the spread between training seeds. A class in "
    f"fewer than {FEW_SCENES} scenes is marked as having few.",
    "Differences": "Paired: both models see the same pixels and the same resamples. They are "
    "given only for equal input sizes and test images.",
    "mPC, rPC": "mPC is the mean mAP of the noised conditions that ran; rPC is mPC in percent of "
    "the clean mAP.",
    "Errors": "Among each class's top N detections, N its number of objects. Cor: correct. Loc: "
    f"the right class at IoU {NEAR_IOU} to {IOU_THRESHOLD}, or a duplicate. Sim: IoU {NEAR_IOU} "
    "or more with another class. BG: background. Unfilled: fewer than N detections.",
}


def rows(results: Results) -> list[dict[str, Any]]:
    """Return a row for each model, noise and level. Each noise has the clean set as level 0."""
    return [
        {"model": model.name, "noise": kind, "level": condition.level}
        | _spread("mAP", (score := model.scores[condition]).mean)
        | {
            f"AP/{name}": _number(score.by_class[name].value) if name in score.by_class else None
            for name in results.classes
        }
        | {"mAP_11pt": _number(score.eleven_points), "size": model.size}
        for model in results.models
        for kind in results.protocol.kinds
        for condition in results.protocol.series(kind)
    ]


def record(results: Results) -> dict[str, Any]:
    """Return the rows with all else that was measured, and all that it takes to repeat them."""
    protocol = results.protocol
    return {
        "version": __version__,
        "seed": protocol.seed,
        "conventions": CONVENTIONS,
        "transforms": {str(c): protocol.transform(c) for c in protocol.conditions},
        "notes": results.notes,
        "results": rows(results),
        "models": [_model(model) for model in results.models],
        "differences": [
            {"model": pair.model, "baseline": pair.baseline}
            | _spread("mPC", pair.mpc)
            | {"conditions": {str(c): _spread("mAP", e) for c, e in pair.by_condition.items()}}
            for pair in results.differences
        ],
    }


def _model(model: ModelResult) -> dict[str, Any]:
    return {
        "model": model.name,
        "size": model.size,
        "runs": [part.origin | {"images": len(part.images)} for part in model.parts],
        "objects": model.objects,
        "scenes": model.scenes,
        "few_scenes": model.few_scenes,
        **_spread("mPC", model.mpc),
        **_spread("rPC", model.rpc),
        "conditions": {
            str(condition): {
                name: _spread("AP", ap) | dict(zip(ERROR_TYPES, score.errors[name], strict=True))
                for name, ap in score.by_class.items()
            }
            for condition, score in model.scores.items()
        },
    }


def _spread(name: str, estimate: Estimate) -> dict[str, float | None]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), map(_number, estimate), strict=True))


def _number(value: float) -> float | None:
    return None if math.isnan(value) else value
