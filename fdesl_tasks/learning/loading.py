"""Turns a saved model back into its estimator."""

from typing import Any, cast

from fdesl_tasks.learning.adaptive import EDMClassifier
from fdesl_tasks.learning.edm.recipes import Recipe
from fdesl_tasks.learning.regression.fitted import FittedRegression
from fdesl_tasks.learning.regressor import EDMRegressor, SupervisedRegressor
from fdesl_tasks.learning.supervised import SupervisedClassifier
from fdesl_tasks.learning.upgrades import read_model

Estimator = EDMClassifier | SupervisedClassifier | EDMRegressor | SupervisedRegressor


def load_model(blob: bytes) -> Estimator:
    """Gives the fitted estimator, on the CPU.

    Raises:
        ModelError: If the blob is damaged, or was not written by `to_bytes`.
    """
    fitted = read_model(blob)
    is_number = isinstance(fitted, FittedRegression)
    adaptive, plain = (
        (EDMRegressor, SupervisedRegressor) if is_number else (EDMClassifier, SupervisedClassifier)
    )
    model: Any = (adaptive if fitted.summary["method"] == "edm" else plain)(**fitted.parameters)
    if fitted.summary.get("preset") == "custom":
        model.set_params(preset=Recipe(**fitted.summary["recipe"]))
    model._adopt(fitted, "cpu")
    return cast(Estimator, model)
