"""Gathers the gate's evidence, by running the candidate and the live model in the real runtime."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from fdesl_tasks.errors import ModelError
from fdesl_tasks.features.changes import silences
from fdesl_tasks.features.drift import Profile
from fdesl_tasks.registry.cards import Card, load_scorer
from fdesl_tasks.serving.batch import predict
from fdesl_tasks.serving.runtime import Scorer
from fdesl_tasks.storage import Store, keys
from fdesl_tasks.storage.tables import read_table, write_table
from fdesl_tasks.training.gate import GateEvidence, HeldOutComparison, OverlapEvidence
from fdesl_tasks.training.stages import Labelled

log = logging.getLogger(__name__)

MOST_ROWS = 20_000
"""The gate looks at no more rows than this of any stage, or of today."""


@dataclass(frozen=True)
class GateRows:
    """A sample of the stages, which training leaves in the store so that the gate need not gather them."""

    previous: Labelled
    held_out: Labelled | None
    overlap: Labelled | None
    """Labelled by the teacher: EDM's model of the old features."""

    def save(self, store: Store, run: keys.Run) -> None:
        for name, stage in vars(self).items():
            if stage:
                table = stage.to_table()
                write_table(store, run.gate_rows(name), table.gather_every(1 + table.height // MOST_ROWS))

    @classmethod
    def load(cls, store: Store, run: keys.Run) -> Self:
        blobs = (store.get(run.gate_rows(name)) for name in ("held_out", "overlap"))
        previous = Labelled.from_table(read_table(store, run.gate_rows("previous")))
        return cls(previous, *(Labelled.from_table(pl.read_parquet(b.data)) if b else None for b in blobs))


@dataclass(frozen=True)
class Rival:
    """The live model, and whether it can read today's rows and those of the candidate's labels."""

    scorer: Scorer
    reads_today: bool
    reads_labelled: bool


def load_rival(
    store: Store, card: Card, device: str, today: Profile, labelled: Profile, change_share: float
) -> Rival | None:
    try:
        scorer = load_scorer(store, card.version, device)
    except ModelError as error:
        log.warning("The candidate has no rival. %s", error)
        return None
    lost = (silences(card.reference.rates, day.rates, today.rows).share for day in (today, labelled))
    return Rival(scorer, *(share < 2 * change_share for share in lost))


def collect_evidence(
    card: Card,
    candidate: Scorer,
    live: Rival | None,
    rows: GateRows,
    today: pl.DataFrame,
    usable: Collection[str],
) -> GateEvidence:
    """`usable` are today's features. Both models are compared on those alone."""
    held_out = overlap = None
    if live and rows.held_out:
        predictions = (predict(model, rows.held_out.rows, usable) for model in (candidate, live.scorer))
        held_out = HeldOutComparison(rows.held_out.labels, *predictions)
    if rows.overlap and card.metrics.overlap_agreement is not None:
        rival = predict(live.scorer, rows.overlap.rows, card.features) if live else None
        overlap = OverlapEvidence(rows.overlap.labels, card.metrics.overlap_agreement, rival)
    return GateEvidence(
        classes=card.classes,
        labels=rows.previous.labels,
        predictions=np.concatenate(
            [predict(candidate, each) for each in (today, (rows.overlap or rows.previous).rows)]
        ),
        live_today=predict(live.scorer, today) if live and live.reads_today else None,
        live_on_labels=predict(live.scorer, rows.previous.rows) if live and live.reads_labelled else None,
        held_out=held_out,
        overlap=overlap,
    )
