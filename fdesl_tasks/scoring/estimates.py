"""A version's quality on some rows, estimated without their labels and without torch."""

from fdesl_tasks.learning.estimation import Estimate, load_estimator
from fdesl_tasks.model.batch import outputs, sequences_of
from fdesl_tasks.model.quality import ClassResult, Quality
from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.model.target import NumberTarget
from fdesl_tasks.registry.versions import Card
from fdesl_tasks.rows.tables import Rows, keys_of, matrix
from fdesl_tasks.storage import Store, keys


def estimate_quality(store: Store, card: Card, scorer: Scorer, rows: Rows) -> Quality:
    """A version from before daily estimates, or one without its weights, gives its card's figure."""
    if card.method == "initial" or not card.classes:
        return estimate_by_answers(scorer, rows)
    weights, trained = store.get(keys.ModelFiles(card.version).weights), card.metrics.quality
    if weights and trained.per_class:
        readings = matrix(rows, scorer.feature_names)
        if scorer.persistence:
            readings = scorer.persistence.widened(readings, sequences_of(keys_of(rows)))
        return quality_of(load_estimator(weights.data).estimate(readings, scorer.answers(readings)))
    guess = 1 / len(card.classes)
    doubts = (f"Guessing gets {guess:.0%}.",) if trained.interval[0] <= guess else ()
    return Quality(trained.value, trained.interval, doubts=doubts)


def estimate_by_answers(scorer: Scorer, rows: Rows) -> Quality:
    """Of a model of a number, whose bounds tell its error, or of one that fdesl did not train."""
    if isinstance(target := scorer.target, NumberTarget):
        return target.quality(target.estimate(outputs(scorer, rows)))
    from fdesl_tasks.learning.teacher import estimate_teacher  # scoring needs no scikit-learn otherwise

    readings = matrix(rows, names := scorer.feature_names)
    probabilities = scorer.answers(readings)
    return quality_of(estimate_teacher(readings, names, scorer.categories, scorer.classes, probabilities))


def quality_of(estimate: Estimate) -> Quality:
    per_class = {
        str(name): ClassResult.rounded(one.share, one.recall, one.precision)
        for name, one in estimate.per_class.items()
    }
    return Quality(estimate.accuracy, estimate.interval, per_class, estimate.doubts)
