"""Writes a day's score files one part at a time: all in one task or, on a big day, each in its own."""

import math
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import count

import numpy as np
import polars as pl

from fdesl_tasks.common.progress import track
from fdesl_tasks.features.repairs import repair
from fdesl_tasks.model.blueprint import Floats
from fdesl_tasks.model.routing import Router
from fdesl_tasks.registry.days import part_key, read_part
from fdesl_tasks.registry.entries import Scores
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.registry.scores import ScoringJob
from fdesl_tasks.registry.versions import Card, load_scorer, read_card
from fdesl_tasks.rows.files import read_table, write_table
from fdesl_tasks.rows.tables import Rows, as_dense, cut, gaps_as_nan, stack
from fdesl_tasks.scoring.following import days_answers, score_group
from fdesl_tasks.scoring.groups import assess_groups
from fdesl_tasks.scoring.stays import longest_gap, stays_in
from fdesl_tasks.storage import keys, records
from fdesl_tasks.stream import Stream

_ASSESSED_ROWS = 5000


class PartSummary(records.Record):
    job: ScoringJob
    device: str
    mix: dict[str, int]
    blind_rows: int
    handed_rows: int
    """Those that the companion scored."""


class ScoreWriter:
    """Writes under `run_id`, where nothing is visible until the ledger names it."""

    def __init__(self, stream: Stream, job: ScoringJob, run_id: str) -> None:
        self._stream, self._job, self._run = stream, job, keys.Run(job.day, run_id)
        self._samples: dict[int, Rows] = {}

    def write_shard(self, number: int) -> None:
        """Scores one part, or one group of ids, for `finish` to find in another task."""
        store, parts = self._stream.store, self._job.rows.parts
        if self._router.uses_history:
            answers = score_group(self._router, self._read_ahead(list(range(parts))), number, parts)
            write_table(store, self._group_key(number), answers)
            return
        part = self._write_part(number, self._read(number))
        write_table(store, self._run.shard(number, "sample.parquet"), as_dense(self._samples[number]))
        records.save(store, self._run.shard(number, "tally.json"), part)

    def finish(self, ledger: Ledger, *, sharded: bool = False) -> Scores:
        """Scores every part or, if the work was `sharded`, those that no other task has scored."""
        job, stream = self._job, self._stream
        card, is_followed = read_card(stream.store, job.version), self._router.uses_history
        parts = self._follow_ids(card, sharded=sharded) if is_followed else self._score_parts(sharded=sharded)
        samples = [self._samples[number] for number in sorted(self._samples)]
        handed, blind = sum(part.handed_rows for part in parts), sum(part.blind_rows for part in parts)
        history = History.stored(stream.store, ledger)
        assessed, groups = assess_groups(history, stream, job, self._router, stack(samples), handed, blind)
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
            blind_rows=blind,
            earlier_version=job.companion.version if job.companion and handed else None,
            groups=groups,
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
            parts = [self._write_part(0, rows := self._read(0), self._router.outputs(rows))]
        else:
            there = {entry.key for entry in store.list(self._run.folder)} if sharded else set()
            scored = [
                partial(read_table, store, key) if key in there else None
                for key in map(self._group_key, numbers)
            ]
            with days_answers(self._router, self._read_ahead(numbers), job.rows.count, scored) as answers:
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
    def _router(self) -> Router:
        load = partial(load_scorer, self._stream.store, device=self._stream.scoring_device)
        if companion := self._job.companion:
            return Router.of(load(self._job.version), load(companion.version), beside_is_new=companion.is_new)
        return Router(load(self._job.version))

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
        store, job, router = self._stream.store, self._job, self._router
        # The model may read far more features than the day has.
        height = max(self._stream.settings.split.score_cells // len(router.feature_names), 1)
        pieces = (None if answers is None else answers[at : at + height] for at in count(0, height))
        table = pl.concat(map(self._score, cut([rows], height), pieces))
        write_table(store, part_key(keys.SCORES, job.day, self._run.id, number), table)
        handed, size = (
            (table["model_version"] != job.version).to_numpy(),
            _ASSESSED_ROWS * rows.height / job.rows.count,
        )
        drawn = (  # each model's rows get a sample of their own, however few they are
            np.random.default_rng(0).choice(own, min(own.size, math.ceil(size)), replace=False)
            for own in (np.flatnonzero(~handed), np.flatnonzero(handed))
        )
        self._samples[number] = rows[np.sort(np.concatenate([*drawn]))]
        return PartSummary(
            job=job,
            device=router.live.device,
            mix=dict(table["prediction"].value_counts().iter_rows()) if router.live.classes else {},
            blind_rows=int(table["guess"].sum()),
            handed_rows=int(handed.sum()),
        )

    def _score(self, rows: Rows, answers: Floats | None) -> pl.DataFrame:
        job, rows = self._job, gaps_as_nan(rows)
        table = self._router.table(rows, answers)
        versions = pl.Series("model_version", [job.version, (job.companion or job).version])
        return table.insert_column(-1, versions.gather(self._router.handed_over(rows).astype(np.uint8)))

    def _find_shard(self, number: int) -> PartSummary | None:
        part = records.find(self._stream.store, self._run.shard(number, "tally.json"), PartSummary)
        sample = self._stream.store.get(self._run.shard(number, "sample.parquet"))
        if not (part and sample and part.job == self._job):
            return None
        self._samples[number] = pl.read_parquet(sample.data)
        return part
