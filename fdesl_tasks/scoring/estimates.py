"""A version's accuracy on some rows, estimated without their labels and without torch."""

from fdesl_tasks.learning.estimation import Estimate, load_estimator
from fdesl_tasks.model.quality import PerClass, rounded
from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.registry.versions import Card
from fdesl_tasks.rows.tables import Rows, matrix
from fdesl_tasks.storage import Store, keys


def estimate_accuracy(store: Store, card: Card, scorer: Scorer, rows: Rows) -> Estimate:
    """A version from before daily estimates, or one without its weights, gives its card's figure."""
    if card.method == "initial":
        return estimate_foreign(scorer, rows)
    weights, metrics = store.get(keys.ModelFiles(card.version).weights), card.metrics
    if weights and metrics.estimated_per_class:
        readings = matrix(rows, scorer.feature_names)
        return load_estimator(weights.data).estimate(readings, scorer.probabilities(readings))
    accuracy, guess = metrics.estimated_accuracy, 1 / len(card.classes)
    doubts = (f"Guessing gets {guess:.0%}.",) if metrics.interval[0] <= guess else ()
    return Estimate(accuracy, metrics.interval, accuracy, per_class={}, novelty=0.0, doubts=doubts)


def estimate_foreign(scorer: Scorer, rows: Rows) -> Estimate:
    """Of a model that fdesl did not train, from its answers alone."""
    from fdesl_tasks.learning.teacher import estimate_teacher  # scoring needs no scikit-learn otherwise

    readings = matrix(rows, names := scorer.feature_names)
    return estimate_teacher(
        readings, names, scorer.categories, scorer.classes, scorer.probabilities(readings)
    )


def per_class_of(estimate: Estimate) -> PerClass:
    return {
        str(name): rounded(one.share, one.recall, one.precision) for name, one in estimate.per_class.items()
    }
