"""Scores a day of several parts with a model that uses history.

The parts are in time order, and an id's rows lie in all of them. So the ids are divided into as many groups
as there are parts, and each group is scored whole. How they are divided changes no answer.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from fdesl_tasks.ingest.partitions import hash_ids
from fdesl_tasks.model.batch import outputs
from fdesl_tasks.model.blueprint import Floats, Indices
from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.rows.files import read_sparse, read_table, write_table
from fdesl_tasks.rows.sparse import SparseRows
from fdesl_tasks.rows.tables import Rows, stack
from fdesl_tasks.storage.local import LocalStore


def score_group(scorer: Scorer, parts: Iterable[Rows], group: int, groups: int) -> pl.DataFrame:
    """Each of the group's rows with its `position` in the day, and the model's `answers`."""
    pieces = [(rows[own], start + own) for start, rows, of in _divided(parts, groups) for own in [of(group)]]
    return _answered(scorer, *zip(*pieces, strict=True))


@contextmanager
def days_answers(
    scorer: Scorer, parts: Iterable[Rows], count: int, scored: Sequence[Callable[[], pl.DataFrame] | None]
) -> Iterator[Floats]:
    """The answers for the day's `count` rows, on disk. `scored` fetches those that a group has already."""
    due = [group for group, fetch in enumerate(scored) if fetch is None]
    with TemporaryDirectory(prefix="fdesl-") as folder:
        disk, answers = LocalStore(Path(folder)), Path(folder, "answers")
        result = np.memmap(answers, np.float32, "w+", shape=(count, len(scorer.classes)))
        pieces: dict[int, list[tuple[str, bool]]] = {group: [] for group in due}
        for start, rows, of in _divided(parts if due else (), len(scored)):
            for group in due:
                if len(own := of(group)):
                    write_table(disk, key := f"{group}-{start}", rows[own])
                    np.save(Path(folder, key), start + own)
                    pieces[group].append((key, isinstance(rows, SparseRows)))
        for group, fetch in enumerate(scored):
            if fetch is None and not pieces[group]:
                continue
            if fetch is None:
                tables = [
                    (read_sparse if is_sparse else read_table)(disk, key) for key, is_sparse in pieces[group]
                ]
                found = _answered(
                    scorer, tables, [np.load(Path(folder, f"{key}.npy")) for key, _ in pieces[group]]
                )
            else:
                found = fetch()
            result[found["position"].to_numpy()] = found["answers"].to_numpy()
        yield result


def _divided(parts: Iterable[Rows], groups: int) -> Iterator[tuple[int, Rows, Callable[[int], Indices]]]:
    """Each part with the position of its first row, and a way to find its rows of a group."""
    start = 0
    for rows in parts:
        own = hash_ids(rows.get_column("id")) % groups
        yield start, rows, lambda group, own=own: np.flatnonzero(own == group)  # type: ignore[misc]
        start += rows.height


def _answered(scorer: Scorer, tables: Iterable[Rows], positions: Iterable[Indices]) -> pl.DataFrame:
    answers = outputs(scorer, stack(list(tables)))
    return pl.DataFrame({"position": np.concatenate(list(positions)), "answers": answers})
