"""Gathers the gate's evidence, by running the candidate and the live model in the real runtime."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import polars as pl

from fdesl_tasks.errors import ModelError
from fdesl_tasks.features.changes import silences
from fdesl_tasks.features.drift import Profile
from fdesl_tasks.model.batch import predict
from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.registry.results import Plan
from fdesl_tasks.registry.versions import Card, load_scorer
from fdesl_tasks.rows.files import read_table, write_table
from fdesl_tasks.rows.sparse import KEY
from fdesl_tasks.rows.tables import Rows, keys_of, stack
from fdesl_tasks.scoring.estimates import estimate_quality
from fdesl_tasks.storage import Store, keys
from fdesl_tasks.training.stages import Labelled
from fdesl_tasks.training.trials import EstimatedTrial, GateEvidence, InitialTrial, Trial, foretells

log = logging.getLogger(__name__)

MOST_ROWS = 20_000
"""The gate looks at no more rows than this of any stage, or of today."""


@dataclass(frozen=True)
class GateRows:
    """A sample of the stages, which training leaves in the store so that the gate need not gather them."""

    taught: Labelled
    held_out: Labelled | None = None
    overlap: Labelled | None = None
    """With the classes that the old features give them."""
    around: Labelled | None = None
    """The whole overlap, if `overlap` is only some of it and the model draws on a row's neighbours."""

    def save(self, store: Store, run: keys.Run) -> None:
        for name, stage in vars(self).items():
            if stage:
                table = stage.to_table()
                write_table(store, run.gate_rows(name), table.gather_every(1 + table.height // MOST_ROWS))

    @classmethod
    def load(cls, store: Store, run: keys.Run) -> Self:
        blobs = (store.get(run.gate_rows(name)) for name in ("held_out", "overlap", "around"))
        taught = Labelled.from_table(read_table(store, run.gate_rows("taught")))
        return cls(taught, *(Labelled.from_table(pl.read_parquet(b.data)) if b else None for b in blobs))


@dataclass(frozen=True)
class LiveModel:
    """The live model, and whether it can read today's rows and those of the candidate's labels."""

    card: Card
    scorer: Scorer
    reads_today: bool
    reads_labelled: bool


def load_live_model(
    store: Store, card: Card, device: str, today: Profile, labelled: Profile, change_share: float
) -> LiveModel | None:
    try:
        scorer = load_scorer(store, card.version, device)
    except ModelError as error:
        log.warning("The candidate has no rival. %s", error)
        return None
    lost = (silences(card.reference.rates, day.rates, today.rows).share for day in (today, labelled))
    return LiveModel(card, scorer, *(share < 2 * change_share for share in lost))


def compare_estimates(
    store: Store, card: Card, candidate: Scorer, live: LiveModel, today: Rows
) -> EstimatedTrial:
    own, rival = (
        estimate_quality(store, *model, today) for model in ((card, candidate), (live.card, live.scorer))
    )
    target, answers = live.scorer.target, predict(live.scorer, today)
    differing = target.differing(predict(candidate, today), answers)
    added = set(candidate.feature_names).difference(live.scorer.feature_names)
    adds = bool(added) and foretells(predict(candidate, today, added), answers, target)
    return EstimatedTrial(own.on_scale_of(rival), rival, live.card.metrics.quality, differing, adds)


def compare_with_initial(card: Card, live: LiveModel, taught: Labelled) -> InitialTrial:
    rival = live.scorer.target.measure(taught.labels, predict(live.scorer, taught.rows))
    return InitialTrial(card.metrics.quality.on_scale_of(rival), rival)


def collect_evidence(
    plan: Plan,
    card: Card,
    candidate: Scorer,
    live: LiveModel | None,
    rows: GateRows,
    today: Rows,
    usable: Collection[str],
) -> GateEvidence:
    """`usable` are today's features. Both models are compared on those alone."""

    def trial(stage: Labelled | None, only: Collection[str]) -> Trial | None:
        if stage is None:
            return None
        own, count = stage.rows, stage.rows.height
        if rows.around and stage is rows.overlap:
            both = stack([own, rows.around.rows])
            own = both.filter(keys_of(both).select(pl.struct(KEY).is_first_distinct()).to_series().to_numpy())
        rival = predict(live.scorer, own, only)[:count] if live else None
        return Trial(stage.labels, predict(candidate, own, only)[:count], rival, candidate.target)

    readable = rows.taught if plan.refined else rows.around or rows.overlap or rows.taught
    # Labels that correct a carried model are there to contradict it.
    contradicts = live and live.reads_labelled and not plan.refined
    # That figure is of the networks on single rows. Where others have a say, held-out rows judge them all.
    is_outdone = (
        card.classes
        and card.training.get("rows", {}).get("held_out")
        and (candidate.persistence or card.training.get("trees_share"))
    )
    return GateEvidence(
        classes=tuple(map(str, candidate.classes)),
        taught=Trial(readable.labels, predict(candidate, readable.rows), target=candidate.target),
        live_on_labels=(rows.taught.labels, predict(live.scorer, rows.taught.rows))
        if live and contradicts
        else None,
        live_today=predict(live.scorer, today) if live and live.reads_today else None,
        held_out=trial(rows.held_out, usable) if live else None,
        overlap=None if plan.refined or not plan.window else trial(rows.overlap, candidate.feature_names),
        agreement=None if is_outdone else card.metrics.overlap_agreement,
        challenge=trial(rows.overlap, usable) if live and plan.optional and plan.window else None,
    )
