"""What a model predicts under each explanation of a suspect sensor, and so what the suspicion costs."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

from fdesl_tasks.errors import ModelError
from fdesl_tasks.features.faults import SensorFault, applied, suspicions
from fdesl_tasks.features.repairs import repair
from fdesl_tasks.model.batch import predict
from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.model.target import Labels, strata
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.registry.versions import load_scorer
from fdesl_tasks.rows.tables import Rows
from fdesl_tasks.storage import Store

# A suspicion matters if it would change this many rows, and this share of some predicted class.
_ROWS, _SHARE = 5, 0.05


def arbiter(
    store: Store, ledger: Ledger, faults: Sequence[SensorFault], rows: Rows, own: str | None
) -> Scorer | None:
    """The model from before the faults, which neither explanation has shaped.

    The day's `own` takes its place if that suits the rows better. None if neither reads the sensors.
    """
    sensors, scorers = {fault.feature for fault in faults}, []
    before = ledger.trusted_on(min(fault.since for fault in faults) - timedelta(days=1))
    for version in dict.fromkeys((before, own)):
        with suppress(ModelError):
            if version and version not in ledger.retired:
                scorers.append(load_scorer(store, version, "cpu"))
    return max(
        (scorer for scorer in scorers if sensors.intersection(scorer.feature_names)),
        key=lambda scorer: float(np.isin(scorer.feature_names, [*rows.columns, *sensors]).mean()),
        default=None,
    )


def disputed_rows(
    store: Store, ledger: Ledger, faults: Sequence[SensorFault], rows: Rows, version: str
) -> NDArray[np.bool_]:
    """Those of a day's repaired rows that get another answer if its suspicions are true."""
    suspected = suspicions(faults)
    if not suspected or not (scorer := arbiter(store, ledger, suspected, rows, version)):
        return np.zeros(rows.height, bool)
    return ~scorer.target.agree(predict(scorer, rows), predict(scorer, repair(rows, applied(suspected))))


def matters(is_disputed: NDArray[np.bool_], predicted: Labels) -> bool:
    """Counted by class, so that the rows of a rare event weigh as much as all others."""
    groups = strata(predicted)
    by_class = (is_disputed[groups == name] for name in np.unique(groups))
    return any(own.sum() >= _ROWS and own.mean() >= _SHARE for own in by_class)
