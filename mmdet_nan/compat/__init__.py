"""Every workaround for the libraries. `install` arranges those needed from their import on."""

from functools import partial
from importlib.util import find_spec
from types import ModuleType

from wrapt import register_post_import_hook

from mmdet_nan.compat.loaders import supply_find_loader
from mmdet_nan.compat.ops import supply_missing_operators
from mmdet_nan.errors import InputError


def install(**locations: list[str]) -> None:
    """Arrange the workarounds, and tell each named mmdet registry which modules of ours fill it."""
    register_post_import_hook(supply_missing_operators, "mmcv")
    for module in ("mmcv.utils.ext_loader", "mmengine.utils.dl_utils.misc"):
        register_post_import_hook(supply_find_loader, module)
    register_post_import_hook(partial(_add_locations, locations), "mmdet.registry")
    register_post_import_hook("mmdet_nan.compat.checkpoints:install", "mmengine.runner.checkpoint")


def require_libraries() -> None:
    """Say what to install if torch or mmcv, which we cannot depend on, is absent.

    mmcv and mmcv-lite own the same folder, so requiring either could damage a working install.
    """
    if missing := [name for name in ("torch", "mmcv") if find_spec(name) is None]:
        raise InputError(
            f"This environment has no {' and no '.join(missing)}. In the mmdet_nan checkout, run "
            'pip install ".[standalone]", which needs no compiler.'
        )


def _add_locations(locations: dict[str, list[str]], registries: ModuleType) -> None:
    """A registry imports its locations at the first look-up, but has no call that adds one."""
    for name, modules in locations.items():
        registry = getattr(registries, name)
        registry._locations = [*registry._locations, *modules]
        registry._imported = False
