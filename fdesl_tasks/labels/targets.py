"""Settles whether a stream's labels are classes or a number."""

from collections.abc import Collection

import polars as pl

from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest.values.numbers import is_no_reading, small_numbers
from fdesl_tasks.model.target import FEW_NUMBERS, TargetName, implied_target

# Among numbers, words such as `<LOD` are strays while there are this many different numbers for each.
_NUMBERS_A_WORD = 4
_LEADING_ZERO = r"^0\d+$"


def numbers_among(labels: pl.Series) -> pl.Series:
    """The different numbers, or none if the labels are names: mostly words, or codes such as `007`."""
    names = labels.cast(pl.String).unique()
    names = names.filter(~is_no_reading(names, ()))
    numbers = small_numbers(names).drop_nulls().unique()
    has_words = _NUMBERS_A_WORD * small_numbers(names).null_count() > len(numbers)
    return numbers.clear() if has_words or names.str.contains(_LEADING_ZERO).any() else numbers


def target_of(labels: pl.Series) -> TargetName:
    """What these labels, as they are written, stand for. Raises `InputError` where that is unclear."""
    numbers = numbers_among(labels)
    if (implied := implied_target(numbers.to_numpy())) is None:
        raise InputError(
            f"The labels are {len(numbers)} different whole numbers, which may name classes or be a "
            "quantity. Set `target` to class or number."
        )
    return implied


def check_still_classes(labels: pl.Series, classes: Collection[str], stream: str) -> None:
    """A stream that has models keeps its kind, and must not learn each reading as a class."""
    if len(new := numbers_among(labels.filter(~labels.is_in(list(classes))))) > FEW_NUMBERS:
        raise InputError(
            f"They hold {len(new):,} different numbers that are none of the stream's classes. For a "
            f"quantity, set `target: number` and run `fdesl rebuild {stream}`. Else set `target: class`."
        )
