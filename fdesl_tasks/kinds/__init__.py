"""The kinds of stream. A kind says which files a stream takes, and how they become rows.

`reading` takes any kind from files to rows.
Parsing a DAG imports the class of each stream's kind, so those modules import polars only as it is needed.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, final, runtime_checkable

from fdesl_tasks.config.base import Settings
from fdesl_tasks.config.inputs import InputSettings, kind_class

if TYPE_CHECKING:
    import polars as pl

    from fdesl_tasks.ingest.names import LandedFile
    from fdesl_tasks.ingest.reader import FileReader

__all__ = [
    "DayRows",
    "Kind",
    "Locating",
    "Pretrained",
    "Settings",
    "Tabular",
    "Vocabulary",
    "if_pretrained",
    "kind_of",
]

_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]*)?([eE][+-]?[0-9]+)?")

Vocabulary = dict[str, Any]
"""A kind's choice of columns, as JSON. One day's is handed to `build_rows` on the next."""


@dataclass(frozen=True)
class DayRows:
    table: pl.DataFrame
    """`id`, `time` and a Float32 column for each feature, null for no reading; sorted by time and id."""
    vocabulary: Vocabulary = field(default_factory=dict)


class Kind(ABC):
    """A kind, bound to one stream's settings. Only `reader` has no default."""

    settings_class: ClassVar[type[Settings]] = Settings
    """The keys that the kind adds to a stream in `fdesl.yaml`. Their values are in `own`."""
    turns_over: ClassVar[bool] = False
    """Whether features come and go as a matter of course, so that their silence is no outage."""
    silence_is_a_reading: ClassVar[bool] = False
    """Whether a row can lack a working feature, as when a tag is out of an antenna's range."""
    has_sensors: ClassVar[bool] = True
    """Whether features are sensors, which can be stuck, change their unit or be renamed."""
    one_example_per_id: ClassVar[bool] = False
    """Whether an id's rows on different days repeat each other, and so count as one example."""
    can_be_partitioned: ClassVar[bool] = False
    """Whether an id's records give the same rows alone as among the others, so tasks can share a day."""
    label_settings: ClassVar[frozenset[str]] = frozenset()
    """Those of its own settings that shape only labels, and leave rows as they are."""

    def __init__(self, settings: InputSettings) -> None:
        self.settings = settings
        self.own: Any = settings.kind_settings
        self.base_folder, self.device = Path(), "auto"
        """Where the settings' relative paths start, and where a pretrained model runs."""

    @abstractmethod
    def reader(self) -> type[FileReader]:
        """The class that turns one file into records."""

    @property
    def history_days(self) -> int:
        """How many earlier days' observations `build_rows` needs."""
        return 0

    @property
    def label_delay_days(self) -> int | None:
        """The days to wait before `derive_labels` is called. None if the kind derives no labels."""
        return None

    def derive_labels(self, observations: Sequence[pl.DataFrame], ids: pl.Series) -> pl.DataFrame:
        """`id`, `label`, `start` and `end` for a stream without label files."""
        raise NotImplementedError

    def build_rows(
        self, observations: pl.DataFrame, day: date, history: Sequence[pl.DataFrame], vocabulary: Vocabulary
    ) -> DayRows:
        """By default, one row for each id and time, with the mean value of each feature."""
        from fdesl_tasks.kinds.pivoting import pivot

        return DayRows(pivot(observations.with_columns(self.row_times(observations["time"], day))))

    def row_times(self, times: pl.Series, day: date) -> pl.Series:
        """For the default `build_rows`: the time of the row that each observation belongs to."""
        return times

    def feature_name(self, written: str) -> str:
        """The feature that a name in the settings stands for."""
        return written

    @final
    @property
    def aliases(self) -> dict[str, str]:
        """The setting, in the features' own spelling."""
        return {
            self.feature_name(other): self.feature_name(usual)
            for other, usual in self.settings.aliases.items()
        }

    @property
    def categories(self) -> frozenset[str]:
        """The features that hold words, each as its `fdesl_tasks.model.categories.word_code`."""
        return frozenset()

    def row_recipe(self, vocabulary: Vocabulary) -> dict[str, Any]:
        """All that it takes to turn observations into a model's rows, for the model's metadata."""
        aliases = {"aliases": self.aliases} if self.aliases else {}
        own = self.settings.model_dump(
            mode="json", include=set(InputSettings.model_fields), exclude_defaults=True
        )
        return {"kind": self.settings.kind, "timezone": self.settings.timezone, **aliases, "settings": own}

    def vocabulary_of(self, recipe: Mapping[str, Any]) -> Vocabulary:
        """The way back from `row_recipe`: what makes `build_rows` give just that model's columns."""
        return {}

    @property
    def row_settings(self) -> dict[str, Any]:
        """The settings that decide what a row means. A stream whose models learnt from others is rebuilt."""
        own = self.own.model_dump(
            mode="json", include=self.settings_class.model_fields.keys() - self.label_settings
        )
        numbers = [float(mark) for mark in self.settings.no_reading if _NUMBER.fullmatch(str(mark))]
        return {
            "kind": self.settings.kind,
            "timezone": self.settings.timezone,
            "no_reading": sorted(numbers),
            **own,
        }


@runtime_checkable
class Locating(Protocol):
    """A kind that can tell where things are."""

    def location_columns(self, rows: pl.DataFrame) -> list[pl.Series]:
        """Columns that help a person to find the things in some rows, besides their ids and times."""


@runtime_checkable
class Tabular(Protocol):
    """A kind whose files may have a column for each feature."""

    def column_order(self, file: LandedFile, day: date) -> list[str]:
        """The features in the order of a file's columns. Empty unless each has a column of its own."""


@runtime_checkable
class Pretrained(Protocol):
    """A kind whose `build_rows` may run a pretrained model. Reading is then placed like scoring."""

    @property
    def pretrained(self) -> str | None:
        """The model's name, if the stream has one."""

    def load_pretrained(self, pins: Vocabulary) -> Vocabulary:
        """Loads it, and gives the entries that hold it to its revision. Every vocabulary has them."""


def if_pretrained(kind: Kind) -> Pretrained | None:
    return kind if isinstance(kind, Pretrained) and kind.pretrained else None


def kind_of(settings: InputSettings) -> Kind:
    kind: Kind = kind_class(settings.kind)(settings)
    return kind
