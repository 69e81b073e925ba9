"""Frames in, model out: the estimators, and the loader of their saved form."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fdesl_tasks.learning.adaptive import EDMClassifier
    from fdesl_tasks.learning.edm.recipes import PRESETS, Recipe
    from fdesl_tasks.learning.estimation import ClassEstimate, Estimate
    from fdesl_tasks.learning.loading import load_model
    from fdesl_tasks.learning.model import Model
    from fdesl_tasks.learning.regressor import EDMRegressor, SupervisedRegressor
    from fdesl_tasks.learning.supervised import SupervisedClassifier
    from fdesl_tasks.model.target import ErrorEstimate

__all__ = [
    "PRESETS",
    "ClassEstimate",
    "EDMClassifier",
    "EDMRegressor",
    "ErrorEstimate",
    "Estimate",
    "Model",
    "Recipe",
    "SupervisedClassifier",
    "SupervisedRegressor",
    "load_model",
]

_HOMES = {
    "adaptive": ("EDMClassifier",),
    "loading": ("load_model",),
    "regressor": ("EDMRegressor", "ErrorEstimate", "SupervisedRegressor"),
    "edm.recipes": ("PRESETS", "Recipe"),
    "estimation": ("ClassEstimate", "Estimate"),
    "model": ("Model",),
    "supervised": ("SupervisedClassifier",),
}


def __getattr__(name: str) -> Any:
    """Imports a name on first use, so that scoring can use `estimation` and never load torch."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
