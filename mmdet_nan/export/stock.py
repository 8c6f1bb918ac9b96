"""The config of a trained detector as stock mmdet knows it."""

import inspect
from pathlib import Path
from typing import Any

from mmdet.registry import MODELS, TRANSFORMS
from mmengine.config import Config

from mmdet_nan.engine.config import sections, without_noise
from mmdet_nan.engine.detector import preparation
from mmdet_nan.errors import InputError
from mmdet_nan.models import VGG16, ConvNeXt, SonarRCNN

# Backbones that mmdet lacks, each defined in a file that needs nothing else of ours.
SELF_CONTAINED = (VGG16, ConvNeXt)
# mmengine writes the config's own folder in place of the braces.
_FIND_MODULES = '__import__("sys").path.append(r"""{{ fileDirname }}""")\n'


def plain_model(model: dict[str, Any]) -> dict[str, Any]:
    """Return a model's settings without noise, the fast path or weights to download."""
    plain = without_noise(model)
    for section in sections(plain):
        if isinstance(init := section.get("init_cfg"), dict) and init.get("type") == "Pretrained":
            del section["init_cfg"]
    backbone, head = plain["backbone"], plain.get("roi_head", {})
    is_cascade = "num_stages" in head
    if plain["type"] == "SonarRCNN":
        _drop_own_settings(plain, SonarRCNN)
        kind = "Cascade" if is_cascade else "Mask" if head.get("mask_head") else "Faster"
        plain |= {"type": f"{kind}RCNN", "backbone": backbone}
    return plain


def stock_files(cfg: Config, classes: tuple[str, ...]) -> dict[str, str]:
    """Return the text of `config.py`, and of any module that it imports, by file name."""
    model, modules = plain_model(cfg.to_dict()["model"]), {}
    pipeline = [{"type": "LoadImageFromFile"}, *(dict(step) for step in preparation(cfg))]
    for registry, part in ((MODELS, model), (TRANSFORMS, pipeline)):
        for section in sections(part):
            built = registry.get(section["type"]) if "type" in section else None
            if built in SELF_CONTAINED:
                # Under another name, so that it can be loaded beside this package too.
                name = section["type"] = f"Exported{section['type']}"
                source = Path(inspect.getfile(built)).read_text(encoding="utf-8")
                modules[name.lower()] = source.replace("_module()", f'_module("{name}")')
            elif built and built.__module__.startswith("mmdet_nan."):
                raise InputError(f"Cannot export {section['type']}, which stock mmdet lacks.")
    # mmdet's inference takes its pipeline and class names from a dataset, which it never reads.
    dataset = {"type": "CocoDataset", "metainfo": {"classes": classes}, "pipeline": pipeline}
    settings = {
        "default_scope": "mmdet",
        "model": model,
        "test_dataloader": {"dataset": dataset},
        "visualizer": {"type": "DetLocalVisualizer", "name": "visualizer"},
    }
    if modules:
        settings["custom_imports"] = {"imports": list(modules)}
    config = _FIND_MODULES * bool(modules) + Config(settings).pretty_text
    return {"config.py": config} | {f"{name}.py": source for name, source in modules.items()}


def _drop_own_settings(section: dict[str, Any], ours: type[Any]) -> None:
    """Our classes name their own settings, and pass all others on to mmdet's."""
    for name in inspect.signature(ours.__init__).parameters:
        section.pop(name, None)
