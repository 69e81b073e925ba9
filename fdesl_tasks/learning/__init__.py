"""Frames in, model out: the two estimators, and the loader of their saved form."""

from fdesl_tasks.learning.adaptive import EDMClassifier, load_model
from fdesl_tasks.learning.edm.recipes import PRESETS, Recipe
from fdesl_tasks.learning.model import Model
from fdesl_tasks.learning.supervised import SupervisedClassifier

__all__ = ["PRESETS", "EDMClassifier", "Model", "Recipe", "SupervisedClassifier", "load_model"]
