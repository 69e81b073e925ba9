"""Scores a day's rows one part at a time: all in one task or, on a big day, each in a task of its own."""

from collections import Counter
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl

from fdesl_tasks.features.changes import silences
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.features.tables import KEY, gaps_as_nan, observed
from fdesl_tasks.frozen import Frozen
from fdesl_tasks.kinds import kind_of
from fdesl_tasks.registry.cards import read_card
from fdesl_tasks.registry.days import part_key, read_profile
from fdesl_tasks.registry.ledger import Ledger, Rows, Scores
from fdesl_tasks.serving.runtime import Scorer
from fdesl_tasks.steps.models import load_scorer, score_table
from fdesl_tasks.storage import keys, records
from fdesl_tasks.storage.tables import read_table, write_table
from fdesl_tasks.stream import Stream


class Job(Frozen):
    """Which rows are to be scored, and by what."""

    day: date
    rows: Rows
    accepted_run: str
    version: str
    earlier_version: str | None = None
    """On the days of a change, the version from before it, for the rows that have only old features."""

    @classmethod
    def due(cls, ledger: Ledger, day: date) -> "Job | None":
        """None if the day has its scores, had them pruned, or has no model. An old day keeps its model."""
        entry, accepted = ledger.days[day], ledger.accepted()[day]
        its_own = entry.scores.version if entry.scores else entry.live
        version = its_own if ledger.is_old(day) else ledger.live
        if entry.scored or version is None or (entry.scores and entry.scores.pruned):
            return None
        earlier = None
        if accepted.verdict in {Verdict.EVOLVING, Verdict.EVOLVED}:
            before = (
                past for past, found in ledger.accepted(day).items() if found.verdict != Verdict.EVOLVING
            )
            earlier = next((ledger.trusted_on(past) for past in before), None)
        return cls(
            day=day,
            rows=accepted.rows,
            accepted_run=accepted.run,
            version=version,
            earlier_version=None if earlier == version else earlier,
        )


class Tally(records.Record):
    """What came of one part."""

    job: Job
    device: str
    mix: dict[str, int]
    blind_rows: int
    used_earlier: bool


class PartScorer:
    """Writes under `run_id`, where nothing is visible until the ledger names it."""

    def __init__(self, stream: Stream, job: Job, run_id: str) -> None:
        self._stream, self._job, self._run = stream, job, keys.Run(job.day, run_id)

    @cached_property
    def _scorer(self) -> Scorer:
        return load_scorer(self._stream, self._job.version)

    def score_part(self, number: int) -> Tally:
        stream, job, scorer = self._stream, self._job, self._scorer
        rows = gaps_as_nan(read_table(stream.store, part_key(keys.ROWS, job.day, job.rows.run, number)))
        table, blind = score_table(scorer, rows, job.version), ~observed(rows, scorer.feature_names)
        served = np.zeros_like(blind)
        if job.earlier_version and blind.any():
            earlier = load_scorer(stream, job.earlier_version)
            if set(earlier.classes) <= set(scorer.classes):
                served = blind & observed(rows, earlier.feature_names)
                both = [table.filter(~served), score_table(earlier, rows.filter(served), job.earlier_version)]
                table = pl.concat(both, how="diagonal").fill_null(0.0).sort(KEY[::-1])
        write_table(stream.store, part_key(keys.SCORES, job.day, self._run.id, number), table)
        return Tally(
            job=job,
            device=scorer.device,
            mix=dict(table["prediction"].value_counts().iter_rows()),
            blind_rows=int(np.count_nonzero(blind & ~served)),
            used_earlier=bool(served.any()),
        )

    def leave_part(self, number: int) -> None:
        """Scores one part for `finish` to find, in another task."""
        records.save(self._stream.store, self._run.shard(number, "tally.json"), self.score_part(number))

    def finish(self, *, shared: bool = False) -> Scores:
        """Scores every part or, if the work was `shared`, those that no other task has scored."""
        job = self._job
        tallies = [
            (shared and self._left(number)) or self.score_part(number) for number in range(job.rows.parts)
        ]
        store, settings = self._stream.store, self._stream.settings
        card, today = read_card(store, job.version), read_profile(store, job.day, job.rows)
        lost = silences(card.reference.rates, today.rates, today.rows)
        return Scores(
            run=self._run.id,
            rows=job.rows,
            accepted_run=job.accepted_run,
            version=job.version,
            device="+".join(sorted({tally.device for tally in tallies})),
            estimated_accuracy=card.metrics.estimated_accuracy,
            interval=card.metrics.interval,
            mix=dict(sorted(sum((Counter(tally.mix) for tally in tallies), Counter()).items())),
            blind_rows=sum(tally.blind_rows for tally in tallies),
            earlier_version=job.earlier_version if any(tally.used_earlier for tally in tallies) else None,
            impaired=lost.share >= settings.features.change_share and not kind_of(settings).turns_over,
            unreliable=card.metrics.interval[0] <= 1 / len(card.classes),
            saw_labels=job.day in card.labelled_days,
        )

    def _left(self, number: int) -> Tally | None:
        tally = records.find(self._stream.store, self._run.shard(number, "tally.json"), Tally)
        return tally if tally and tally.job == self._job else None
