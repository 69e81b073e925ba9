"""Carries a model across changes of its features, with Evolving Discrepancy Minimization."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fdesl_tasks.learning import EDMClassifier, EDMRegressor, SupervisedClassifier, SupervisedRegressor
    from fdesl_tasks.scoring.files import score_files

__all__ = ["EDMClassifier", "EDMRegressor", "SupervisedClassifier", "SupervisedRegressor", "score_files"]


def __getattr__(name: str) -> Any:
    """Imports a name on first use, so that parsing a DAG or scoring never loads torch."""
    if name == "score_files":
        from fdesl_tasks.scoring.files import score_files

        return score_files
    if name in __all__:
        from fdesl_tasks import learning

        return getattr(learning, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
