"""A wide file of rows to score, read without any configuration."""

from collections.abc import Sequence

import polars as pl

from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.ingest.kinds.base import FileReader
from fdesl_tasks.ingest.kinds.table import read_features
from fdesl_tasks.ingest.layouts import FEATURE, Catalogue, Layout, feature_name
from fdesl_tasks.ingest.names import LandedFile
from fdesl_tasks.ingest.sieve import Sieve
from fdesl_tasks.ingest.source import Source, quoted
from fdesl_tasks.ingest.values.numbers import NumberReader

_LAYOUTS = (Layout("rows", needs={}, may_have={"id": ["id"], "time": ["time"]}),)


class _WideReader(FileReader):
    def __init__(self, source: Source, features: Sequence[str]) -> None:
        super().__init__(source)
        self._features = features
        self._numbers = NumberReader(source)
        self.found: dict[str, None] = {}

    def catalogue(self) -> Catalogue:
        return Catalogue(_LAYOUTS, {}, features=self._find, verbatim=True)

    def _find(self, columns: Sequence[str]) -> dict[int, str]:
        """A column is a feature by its exact name, or else by any spelling of it."""
        exact, present = set(self._features), set(columns)
        loose = {feature_name(name): name for name in self._features if name not in present}
        matches = (column if column in exact else loose.get(feature_name(column)) for column in columns)
        found = {at: name for at, name in enumerate(matches) if name}
        self.found |= dict.fromkeys(found.values())
        return found

    def parse(self, cells: pl.DataFrame, sieve: Sieve) -> pl.DataFrame:
        features = read_features(self.source, self._numbers, cells, sieve)
        return cells.select(pl.exclude(f"^{FEATURE}.*$")).with_columns(f.cast(pl.Float32) for f in features)


def read_wide(
    file: LandedFile, features: Sequence[str], settings: InputSettings | None = None
) -> pl.DataFrame:
    """Every row in order: `id` and `time` as written, and those of `features` that the file has.

    Nothing is quarantined, since the scores must line up with the rows. A bad cell raises `InputError`.
    """
    source = Source(file, settings or InputSettings(kind="table"))
    reader = _WideReader(source, features)
    records, rejected = reader.read()
    if len(rejected):
        line, reason, value = rejected.sort("line").row(0)
        raise source.refusal(f"{reason}: {quoted(value or '')}. Mend the row or remove it.", line)
    if not records:
        raise source.refusal("holds no rows.")
    rows = pl.concat(records, how="diagonal")
    passed = [rows[name] for name in ("id", "time") if name in rows.columns]
    return pl.DataFrame(
        [*passed, *(rows[FEATURE + name].alias(name) for name in features if name in reader.found)]
    )
