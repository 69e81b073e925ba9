"""A model's columns: which of them hold words, which words it knows, and how frames are read for it."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fdesl_tasks.errors import FdeslError, TrainingError
from fdesl_tasks.learning import frames, tuning
from fdesl_tasks.model import forward
from fdesl_tasks.model.blueprint import Floats, Indices, Words

log = logging.getLogger(__name__)

_ROWS_IN_A_CHUNK = 10_000
_A_NUMBER = r"\s*[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*%?\s*"


@dataclass(frozen=True)
class ModelColumns:
    """The caller's columns. The learners see them followed by an indicator for each known word."""

    names: list[str]
    words: Words | None = None

    @property
    def categories(self) -> list[str]:
        """The names of the columns of words."""
        return [] if self.words is None else [self.names[at] for at in self.words.categories]

    @property
    def sources(self) -> Indices:
        """For each column of `readings`, the position in `names` of the one that it comes from."""
        own = np.arange(len(self.names))
        return own if self.words is None else np.append(own, self.words.columns)

    @property
    def sort_keys(self) -> list[str]:
        """The name of each column of `readings`. A column's indicators share it, and keep their order."""
        return [self.names[at] for at in self.sources]

    def coded(self, frame: pd.DataFrame, what: str, error: type[FdeslError] = TrainingError) -> Floats:
        """Gives the rows as the ONNX input takes them."""
        return frames.readings(frame, self.names, what, error, self.categories)

    def readings(self, frame: pd.DataFrame, what: str, error: type[FdeslError] = TrainingError) -> Floats:
        """Gives the rows as the learners take them."""
        return forward.with_indicators(self.words, self.coded(frame, what, error))

    def in_chunks(self, frame: pd.DataFrame, what: str) -> Iterator[Floats]:
        """The same a chunk at a time, for a stage of which training has seen only a sample."""
        for start in range(0, len(frame), _ROWS_IN_A_CHUNK):
            yield self.readings(frame.iloc[start : start + _ROWS_IN_A_CHUNK], what)

    def known_words(self) -> dict[str, int]:
        """How many words it knows of each column of words."""
        sizes = np.bincount(self.sources)
        return {name: int(sizes[self.names.index(name)]) - 1 for name in self.categories}


def word_columns(stages: Mapping[str, pd.DataFrame], names: Collection[str]) -> set[str]:
    """Finds those of `names` that are categorical, or hold text, in any of the frames.

    Raises:
        TrainingError: If a column of text holds measurements, as after a stray word in a CSV file.
    """
    wanted, declared, written = set(names), set(), set()
    for frame in stages.values():
        for name, dtype in frame.dtypes.items():
            if dtype.kind in "biuf" or str(name) not in wanted:
                continue
            if isinstance(dtype, pd.CategoricalDtype):
                declared.add(str(name))
            elif frames.holds_text(frame[name]):
                written.add(str(name))
    for what, frame in stages.items():
        for name in frame.columns:
            if str(name) in written - declared:
                _refuse_measurements(frame[name], what)
    return declared | written


def _refuse_measurements(column: pd.Series, what: str) -> None:
    cells = column.dropna().astype(str)
    is_number = cells.str.fullmatch(_A_NUMBER)
    numbers = cells[is_number].drop_duplicates()
    are_names = len(numbers) <= tuning.MOST_NUMBERED_NAMES and not numbers.str.contains(r"[.,]\d*[1-9]").any()
    if is_number.sum() > len(cells) / 2 and not are_names:
        stray = f", such as {cells[~is_number].iloc[0]!r}" if not is_number.all() else ""
        raise TrainingError(
            f"Column {column.name!r} of {what} holds numbers, but also or as text{stray}. Make it numeric "
            "with pandas.to_numeric, or give it the type 'category' if they are names."
        )


def fit_columns(
    names: list[str], categories: Collection[str], *stages: Sequence[pd.DataFrame]
) -> ModelColumns:
    """Learns each column's common words, from the first group of frames in `stages` that has any of them."""
    positions = [at for at, name in enumerate(names) if name in categories]
    if not positions:
        return ModelColumns(names)
    known = [_common_words(names[at], stages) for at in positions]
    columns = np.repeat(positions, [len(codes) for codes in known])
    return ModelColumns(names, Words(np.array(positions), columns, np.concatenate(known)))


def _common_words(name: str, stages: Sequence[Sequence[pd.DataFrame]]) -> Floats:
    for group in stages:
        cells = np.concatenate(
            [frames.readings(frame, [name], "rows", words=[name])[:, 0] for frame in group]
        )
        codes, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        if len(codes):
            break
    ranked = np.argsort(-counts, kind="stable")[: tuning.MOST_WORDS]
    kept = np.sort(ranked[counts[ranked] >= tuning.FEWEST_ROWS_OF_A_WORD])
    if counts[kept].sum() < tuning.REPEATING_SHARE * counts.sum():
        log.warning("The words of column %r hardly repeat, as with ids or remarks, so it is left out.", name)
        return codes[:0]
    return codes[kept]
