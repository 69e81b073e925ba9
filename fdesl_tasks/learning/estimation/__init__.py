"""How accurate a model is on rows that have no labels. Nothing here imports torch or scikit-learn."""

from fdesl_tasks.learning.estimation.estimate import ClassEstimate, Estimate
from fdesl_tasks.learning.estimation.estimator import AccuracyEstimator
from fdesl_tasks.learning.estimation.loading import load_estimator

__all__ = ["AccuracyEstimator", "ClassEstimate", "Estimate", "load_estimator"]
