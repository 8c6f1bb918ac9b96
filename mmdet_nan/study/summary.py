"""The tables that a study adds to a sweep's report."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from mmdet_nan.evaluation.report.results import Results, score_models
from mmdet_nan.evaluation.resampling import Estimate
from mmdet_nan.evaluation.sweep.protocol import CLEAN
from mmdet_nan.evaluation.sweep.store import Store
from mmdet_nan.evaluation.sweep.swept import Swept
from mmdet_nan.study.definition import Study
from mmdet_nan.tables import write_table

_FIGURES = [f"{name}{part}" for name in ("mAP", "loss") for part in ("", "_low", "_high")]


def write_summary(results: Results, study: Study, out: Path) -> None:
    """Write each row's mean mAP over each set of noises, and the points lost from clean.

    Lines with a baseline hold the paired differences of both figures.
    """
    sets = [("clean", [CLEAN]), *study.condition_sets.items()]
    samples = {
        (model.name, ""): np.array([model.mean_over(conditions) for _, conditions in sets])
        for model in results.models
    }
    for pair in results.differences:
        samples[pair.model, pair.baseline] = samples[pair.model, ""] - samples[pair.baseline, ""]
    rows = (
        [*names, noise, *np.round([*Estimate.of(mean), *Estimate.of(means[0] - mean)], 2).tolist()]
        for names, means in samples.items()
        for (noise, _), mean in zip(sets, means, strict=True)
    )
    write_table(out / "summary.csv", ["model", "baseline", "noise", *_FIGURES], rows)


def write_seeds(swept: Mapping[str, Sequence[Swept]], study: Study, out: Path) -> None:
    """Write each seed's own figures, whose spread the intervals leave out."""
    rows, sets = [], study.condition_sets
    with closing(Store(out)) as store:
        for seed in study.seeds:
            own = {
                row: [part for part in parts if part.origin["training_seed"] == seed]
                for row, parts in swept.items()
            }
            for model in score_models(own, study.protocol, store).models:
                figures = [model.scores[CLEAN].mean.value, model.mpc.value]
                figures += [model.mean_over(conditions)[0] for conditions in sets.values()]
                rows.append([model.name, seed, *np.round(figures, 2).tolist()])
    write_table(out / "seeds.csv", ["model", "seed", "mAP", "mPC", *sets], rows)
