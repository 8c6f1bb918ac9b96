"""Writing the folder of `mmdet-nan export`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from mmdet.registry import MODELS
from mmengine.config import ConfigDict
from mmengine.registry import DefaultScope

from mmdet_nan.engine.checkpoints import load_weights
from mmdet_nan.engine.detector import preparation
from mmdet_nan.engine.trained import Trained
from mmdet_nan.errors import InputError, needing_extra
from mmdet_nan.export.graph import WholeDetector
from mmdet_nan.export.stock import plain_model, stock_files
from mmdet_nan.folders import make_empty_folder


def export(
    run: str | Path,
    out: str | Path,
    onnx: bool = False,
    cfg_options: Mapping[str, Any] | None = None,
) -> list[Path]:
    """Write `config.py`, `model.pth` and any module they need into a new folder, and list them.

    Args:
        onnx: Also write `model.onnx`.
    """
    if onnx:
        with needing_extra("onnx", "--onnx"):
            from mmdet_nan.export.onnx_file import onnx_bytes
    trained, out = Trained.open(run, None, cfg_options), Path(out)
    if trained.classes is None:
        raise InputError(f"{trained.checkpoint} does not name its classes.")
    make_empty_folder(out)
    with DefaultScope.overwrite_default_scope("mmdet"):
        texts = stock_files(trained.cfg, trained.classes)
        model = MODELS.build(ConfigDict(plain_model(trained.cfg.to_dict()["model"])))
    # A checkpoint has the Noise Block's fusion folded into the weights of stock names already.
    load_weights(model, trained.content, trained.checkpoint)
    if onnx:
        whole = WholeDetector(model, preparation(trained.cfg))
        (out / "model.onnx").write_bytes(onnx_bytes(whole, trained.classes))
    meta = {"dataset_meta": {"classes": trained.classes}}
    torch.save({"meta": meta, "state_dict": model.state_dict()}, out / "model.pth")
    for name, text in texts.items():
        (out / name).write_text(text, encoding="utf-8")
    return sorted(out.iterdir())
