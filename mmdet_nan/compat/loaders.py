"""mmengine and mmcv look for compiled operators with `pkgutil.find_loader`, which is gone."""

from importlib.util import find_spec
from types import ModuleType, SimpleNamespace


def supply_find_loader(module: ModuleType) -> None:
    """Give it back to one module, which uses nothing else of `pkgutil`."""
    vars(module)["pkgutil"] = SimpleNamespace(
        find_loader=lambda name: (spec := find_spec(name)) and spec.loader
    )
