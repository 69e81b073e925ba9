"""`fit_from` with gradient boosting as the user's model, beside what the user would do without it."""

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.accuracy.comparison import Families, family_means
from benchmarks.accuracy.evolutions import Evolution
from fdesl_tasks.learning import EDMClassifier


def compare(families: Families, seeds: range) -> pd.DataFrame:
    """Only the user's model sees the labelled rows. A row is a family."""

    def measure(task: Evolution, seed: int) -> dict[str, float]:
        old = task.previous.dropna(axis=1, how="all")
        new = task.evolving[task.current.columns].dropna(axis=1, how="all")
        own = HistGradientBoostingClassifier(random_state=seed).fit(old, task.labels)
        pseudo_labels = own.predict(task.evolving[old.columns])
        rival = HistGradientBoostingClassifier(random_state=seed).fit(new, pseudo_labels)
        model = EDMClassifier(random_state=seed).fit_from(own, evolving=task.evolving, current=task.current)
        accuracy, shown = task.accuracy(model.predict(task.current)), 100 * model.estimated_accuracy_
        low, high = model.accuracy_interval_
        return {
            "boosting on pseudo-labels": task.accuracy(rival.predict(task.current[new.columns])),
            "fit_from": accuracy,
            "shown": shown,
            "estimate error": abs(shown - accuracy),
            "in interval, %": 100 * (low <= accuracy / 100 <= high),
            "width": 100 * (high - low),
        }

    return family_means(families, seeds, measure)
