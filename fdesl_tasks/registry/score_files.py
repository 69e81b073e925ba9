"""Writes a day's score files one part at a time: all in one task or, on a big day, each in its own."""

from collections import Counter
from functools import cached_property

import numpy as np

from fdesl_tasks.features.changes import silences
from fdesl_tasks.registry.cards import load_scorer, read_card
from fdesl_tasks.registry.days import part_key, read_profile
from fdesl_tasks.registry.ledger import Scores
from fdesl_tasks.registry.scoring import ScoringJob
from fdesl_tasks.serving.batch import rescore_blind_rows, score_table
from fdesl_tasks.serving.runtime import Scorer
from fdesl_tasks.storage import keys, records
from fdesl_tasks.storage.tables import read_table, write_table
from fdesl_tasks.stream import Stream
from fdesl_tasks.tables import gaps_as_nan, observed


class PartSummary(records.Record):
    job: ScoringJob
    device: str
    mix: dict[str, int]
    blind_rows: int
    used_earlier: bool


class ScoreWriter:
    """Writes under `run_id`, where nothing is visible until the ledger names it."""

    def __init__(self, stream: Stream, job: ScoringJob, run_id: str) -> None:
        self._stream, self._job, self._run = stream, job, keys.Run(job.day, run_id)

    def write_shard(self, number: int) -> None:
        """Scores one part for `finish` to find, in another task."""
        records.save(self._stream.store, self._run.shard(number, "tally.json"), self._write_part(number))

    def finish(self, *, sharded: bool = False) -> Scores:
        """Scores every part or, if the work was `sharded`, those that no other task has scored."""
        job, stream = self._job, self._stream
        parts = [(sharded and self._find_shard(n)) or self._write_part(n) for n in range(job.rows.parts)]
        card, today = read_card(stream.store, job.version), read_profile(stream.store, job.day, job.rows)
        lost = silences(card.reference.rates, today.rates, today.rows)
        return Scores(
            run=self._run.id,
            rows=job.rows,
            accepted_run=job.accepted_run,
            version=job.version,
            device="+".join(sorted({part.device for part in parts})),
            estimated_accuracy=card.metrics.estimated_accuracy,
            interval=card.metrics.interval,
            mix=dict(sorted(sum((Counter(part.mix) for part in parts), Counter()).items())),
            blind_rows=sum(part.blind_rows for part in parts),
            earlier_version=job.earlier_version if any(part.used_earlier for part in parts) else None,
            impaired=lost.share >= stream.settings.features.change_share and not stream.kind.turns_over,
            unreliable=card.metrics.interval[0] <= 1 / len(card.classes),
            saw_labels=job.day in card.labelled_days,
        )

    @cached_property
    def _scorer(self) -> Scorer:
        return load_scorer(self._stream.store, self._job.version, self._stream.scoring_device)

    def _write_part(self, number: int) -> PartSummary:
        store, job, scorer = self._stream.store, self._job, self._scorer
        rows = gaps_as_nan(read_table(store, part_key(keys.ROWS, job.day, job.rows.run, number)))
        table, blind = score_table(scorer, rows, job.version), ~observed(rows, scorer.feature_names)
        served = np.zeros_like(blind)
        if job.earlier_version and blind.any():
            earlier = load_scorer(store, job.earlier_version, self._stream.scoring_device)
            if set(earlier.classes) <= set(scorer.classes):
                table, served = rescore_blind_rows(table, rows, blind, earlier, job.earlier_version)
        write_table(store, part_key(keys.SCORES, job.day, self._run.id, number), table)
        return PartSummary(
            job=job,
            device=scorer.device,
            mix=dict(table["prediction"].value_counts().iter_rows()),
            blind_rows=int(np.count_nonzero(blind & ~served)),
            used_earlier=bool(served.any()),
        )

    def _find_shard(self, number: int) -> PartSummary | None:
        part = records.find(self._stream.store, self._run.shard(number, "tally.json"), PartSummary)
        return part if part and part.job == self._job else None
