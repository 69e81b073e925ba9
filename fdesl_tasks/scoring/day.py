"""Writes a day's score files one part at a time: all in one task or, on a big day, each in its own."""

import math
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import count

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fdesl_tasks.common.progress import track
from fdesl_tasks.features.repairs import repair
from fdesl_tasks.model.batch import outputs, rescore_blind_rows, score_table
from fdesl_tasks.model.blueprint import Floats
from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.registry.days import part_key, read_part
from fdesl_tasks.registry.entries import Scores
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.registry.scores import ScoringJob
from fdesl_tasks.registry.versions import Card, load_scorer, read_card
from fdesl_tasks.rows.files import read_table, write_table
from fdesl_tasks.rows.tables import Rows, as_dense, cut, gaps_as_nan, observed, stack
from fdesl_tasks.scoring.assessment import assess
from fdesl_tasks.scoring.following import days_answers, score_group
from fdesl_tasks.scoring.stays import longest_gap, stays_in
from fdesl_tasks.storage import keys, records
from fdesl_tasks.stream import Stream

_ASSESSED_ROWS = 5000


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
        self._samples: dict[int, Rows] = {}

    def write_shard(self, number: int) -> None:
        """Scores one part, or one group of ids, for `finish` to find in another task."""
        store, parts = self._stream.store, self._job.rows.parts
        if self._scorer.persistence:
            answers = score_group(self._scorer, self._read_ahead(list(range(parts))), number, parts)
            write_table(store, self._group_key(number), answers)
            return
        part = self._write_part(number, self._read(number))
        write_table(store, self._run.shard(number, "sample.parquet"), as_dense(self._samples[number]))
        records.save(store, self._run.shard(number, "tally.json"), part)

    def finish(self, ledger: Ledger, *, sharded: bool = False) -> Scores:
        """Scores every part or, if the work was `sharded`, those that no other task has scored."""
        job, stream = self._job, self._stream
        card, is_followed = read_card(stream.store, job.version), self._scorer.persistence is not None
        parts = self._follow_ids(card, sharded=sharded) if is_followed else self._score_parts(sharded=sharded)
        samples = [self._samples[number] for number in sorted(self._samples)]
        history, share = History.stored(stream.store, ledger), stream.settings.features.change_share
        assessed = assess(history, stream.kind, share, job, self._scorer, stack(samples))
        estimate = assessed.estimate
        return Scores(
            run=self._run.id,
            rows=job.rows,
            accepted_run=job.accepted_run,
            version=job.version,
            device="+".join(sorted({part.device for part in parts})),
            estimated_accuracy=estimate.value,
            interval=estimate.interval,
            mix=dict(sorted(sum((Counter(part.mix) for part in parts), Counter()).items())),
            blind_rows=sum(part.blind_rows for part in parts),
            earlier_version=job.earlier_version if any(part.used_earlier for part in parts) else None,
            impaired=assessed.impaired,
            disputed=assessed.disputed,
            unreliable=bool(estimate.doubts),
            doubts=estimate.doubts,
            per_class=dict(estimate.per_class),
            saw_labels=job.day in card.labelled_days,
            has_stays=is_followed and bool(card.classes),
            units=estimate.units,
        )

    def _score_parts(self, *, sharded: bool) -> list[PartSummary]:
        found = [self._find_shard(number) if sharded else None for number in range(self._job.rows.parts)]
        due = [number for number, part in enumerate(found) if part is None]
        return [*filter(None, found), *map(self._write_part, track(due, "scoring"), self._read_ahead(due))]

    def _follow_ids(self, card: Card, *, sharded: bool) -> list[PartSummary]:
        store, job, numbers = self._stream.store, self._job, list(range(self._job.rows.parts))
        if len(numbers) == 1:
            parts = [self._write_part(0, rows := self._read(0), outputs(self._scorer, rows))]
        else:
            there = {entry.key for entry in store.list(self._run.folder)} if sharded else set()
            scored = [
                partial(read_table, store, key) if key in there else None
                for key in map(self._group_key, numbers)
            ]
            with days_answers(self._scorer, self._read_ahead(numbers), job.rows.count, scored) as answers:
                parts, start = [], 0
                for number, rows in zip(track(numbers, "scoring"), self._read_ahead(numbers), strict=True):
                    parts.append(
                        self._write_part(number, rows, np.array(answers[start : start + rows.height]))
                    )
                    start += rows.height
        if not card.classes:
            return parts
        written = (
            read_table(store, part_key(keys.SCORES, job.day, self._run.id, number)) for number in numbers
        )
        stays = stays_in(written, longest_gap(card))
        write_table(store, keys.stays_table(job.day, self._run.id), stays)
        return parts

    def _group_key(self, number: int) -> str:
        """Named after the job, so that answers for other rows or of another model are never taken."""
        return self._run.shard(number, f"answers-{records.fingerprint(self._job.model_dump())}.parquet")

    @cached_property
    def _scorer(self) -> Scorer:
        return load_scorer(self._stream.store, self._job.version, self._stream.scoring_device)

    @cached_property
    def _earlier(self) -> Scorer:
        return load_scorer(self._stream.store, str(self._job.earlier_version), self._stream.scoring_device)

    def _read(self, number: int) -> Rows:
        job = self._job
        return repair(read_part(self._stream.store, job.day, job.rows, number), job.faults)

    def _read_ahead(self, numbers: list[int]) -> Iterator[Rows]:
        """Each part is fetched while the one before it is scored."""
        with ThreadPoolExecutor(1) as pool:
            reading = [pool.submit(self._read, number) for number in numbers[:1]]
            for number in numbers[1:]:
                reading.append(pool.submit(self._read, number))
                yield reading.pop(0).result()
            yield from (last.result() for last in reading)

    def _write_part(self, number: int, rows: Rows, answers: Floats | None = None) -> PartSummary:
        store, job, scorer = self._stream.store, self._job, self._scorer
        # The model may read far more features than the day has.
        height = max(self._stream.settings.split.score_cells // len(scorer.feature_names), 1)
        pieces = (None if answers is None else answers[at : at + height] for at in count(0, height))
        tables, blinds, serveds = zip(*map(self._score, cut([rows], height), pieces), strict=True)
        table, blind, served = pl.concat(tables), np.concatenate(blinds), np.concatenate(serveds)
        write_table(store, part_key(keys.SCORES, job.day, self._run.id, number), table)
        # The few rows that an earlier version scored are not this model's to answer for.
        own = np.flatnonzero(~served) if not served.all() else np.arange(rows.height)
        size = min(own.size, math.ceil(_ASSESSED_ROWS * rows.height / job.rows.count))
        self._samples[number] = rows[np.sort(np.random.default_rng(0).choice(own, size, replace=False))]
        return PartSummary(
            job=job,
            device=scorer.device,
            mix=dict(table["prediction"].value_counts().iter_rows()) if scorer.classes else {},
            blind_rows=int(np.count_nonzero(blind & ~served)),
            used_earlier=bool(served.any()),
        )

    def _score(
        self, rows: Rows, answers: Floats | None
    ) -> tuple[pl.DataFrame, NDArray[np.bool_], NDArray[np.bool_]]:
        """The scores, the rows that the model cannot read, and those that the earlier version scored."""
        job, scorer, rows = self._job, self._scorer, gaps_as_nan(rows)
        table, blind = score_table(scorer, rows, job.version, answers), ~observed(rows, scorer.feature_names)
        served = np.zeros_like(blind)
        if job.earlier_version and blind.any() and set(self._earlier.classes) <= set(scorer.classes):
            table, served = rescore_blind_rows(table, rows, blind, self._earlier, job.earlier_version)
        return table, blind, served

    def _find_shard(self, number: int) -> PartSummary | None:
        part = records.find(self._stream.store, self._run.shard(number, "tally.json"), PartSummary)
        sample = self._stream.store.get(self._run.shard(number, "sample.parquet"))
        if not (part and sample and part.job == self._job):
            return None
        self._samples[number] = pl.read_parquet(sample.data)
        return part
