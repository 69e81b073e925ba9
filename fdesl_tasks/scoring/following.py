"""Scores a day of several parts with a model that uses history.

The parts are in time order, and an id's rows lie in all of them. So the ids are divided into as many groups
as there are parts, and each group is scored whole. How they are divided changes no answer.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fdesl_tasks.ingest.partitions import hash_ids
from fdesl_tasks.model.batch import outputs
from fdesl_tasks.model.blueprint import Floats, Indices
from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.rows.files import read_sparse, read_table, write_table
from fdesl_tasks.rows.sparse import SparseRows
from fdesl_tasks.rows.tables import Rows, stack
from fdesl_tasks.storage.local import LocalStore

Piece = tuple[Rows, Indices]
"""Some rows, and their positions in the day."""


def score_group(scorer: Scorer, parts: Iterable[Rows], group: int, groups: int) -> pl.DataFrame:
    """Each of the group's rows with its `position` in the day, and the model's `answers`."""
    pieces = []
    for start, rows, group_of in _divided(parts, groups):
        own = np.flatnonzero(group_of == group)
        pieces.append((rows[own], start + own))
    return _answered(scorer, pieces)


@contextmanager
def days_answers(
    scorer: Scorer, parts: Iterable[Rows], count: int, scored: Sequence[Callable[[], pl.DataFrame] | None]
) -> Iterator[Floats]:
    """The answers for the day's `count` rows, on disk. `scored` fetches those that a group has already."""
    due = [group for group, fetch in enumerate(scored) if fetch is None]
    with TemporaryDirectory(prefix="fdesl-") as name:
        folder = Path(name)
        result = np.memmap(folder / "answers", np.float32, "w+", shape=(count, scorer.answer_count))
        waiting: dict[int, list[Callable[[], Piece]]] = defaultdict(list)
        for start, rows, group_of in _divided(parts if due else (), len(scored)):
            for group in due:
                if len(own := np.flatnonzero(group_of == group)):
                    waiting[group].append(_set_aside(folder, f"{group}-{start}", rows[own], start + own))
        fetched = (fetch() for fetch in scored if fetch)
        answered = (_answered(scorer, [read() for read in pieces]) for pieces in waiting.values())
        for found in chain(fetched, answered):
            result[found["position"].to_numpy()] = found["answers"].to_numpy()
        yield result


def _divided(parts: Iterable[Rows], groups: int) -> Iterator[tuple[int, Rows, NDArray[np.uint32]]]:
    """Each part with the position of its first row, and each row's group."""
    start = 0
    for rows in parts:
        yield start, rows, hash_ids(rows.get_column("id")) % groups
        start += rows.height


def _set_aside(folder: Path, name: str, rows: Rows, positions: Indices) -> Callable[[], Piece]:
    """Writes a piece to disk, and gives the way to read it back."""
    disk, read = LocalStore(folder), read_sparse if isinstance(rows, SparseRows) else read_table
    write_table(disk, name, rows)
    np.save(file := folder / f"{name}.npy", positions)
    return lambda: (read(disk, name), np.load(file))


def _answered(scorer: Scorer, pieces: Sequence[Piece]) -> pl.DataFrame:
    tables, positions = zip(*pieces, strict=True)
    return pl.DataFrame({"position": np.concatenate(positions), "answers": outputs(scorer, stack(tables))})
