"""What every format is reduced to."""

from dataclasses import dataclass, field

import polars as pl

from fdesl_tasks.ingest.quarantine import REJECTED


@dataclass(frozen=True)
class Chunk:
    """Some consecutive rows of a file."""

    cells: pl.DataFrame
    """The column `line`, and one for each role. Cells are text, unless the format has types."""
    malformed: pl.DataFrame = field(default_factory=REJECTED.to_frame)
    """The lines that could not be cut into cells."""
