"""Scores one wide file with one ONNX file, with no settings and no store."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.errors import FdeslError, InputError, ModelError
from fdesl_tasks.ingest import LandedFile, read_wide
from fdesl_tasks.serving.batch import score_table
from fdesl_tasks.serving.runtime import Scorer
from fdesl_tasks.spreadsheets import to_csv
from fdesl_tasks.storage.keys import new_id
from fdesl_tasks.tables import observed
from fdesl_tasks.text import abbreviate


@dataclass(frozen=True)
class ScoredFile:
    rows: int
    blind_rows: int
    missing: list[str]
    """The model's features that the file lacks."""
    device: str


def score_file(model: Path, file: Path, out: Path, device: str, reading: InputSettings) -> ScoredFile:
    if out.suffix.lower() not in {".csv", ".parquet"}:
        raise FdeslError(f"{out} must end in .csv or .parquet.")
    if out.resolve() == file.resolve():
        raise FdeslError(f"{out} is the input. Give --out another name.")
    try:
        scorer = Scorer(model.read_bytes(), device)
    except ModelError as error:
        raise ModelError(f"{model}: {error}") from error
    rows = read_wide(
        LandedFile(str(file), file), scorer.feature_names, reading, scorer.row_recipe, scorer.categories
    )
    missing = sorted(set(scorer.feature_names) - set(rows.columns))
    if len(missing) == len(scorer.feature_names):
        raise InputError(
            f"{file} has none of the model's columns: {abbreviate(missing)}. "
            "It must have one for each feature."
        )

    table, staged = score_table(scorer, rows), out.with_name(f".{out.name}.{new_id()}")
    try:
        with staged.open("wb") as target:
            if out.suffix.lower() == ".csv":
                target.write(to_csv(table).encode())
            else:
                table.write_parquet(target)
        staged.replace(out)
    except OSError as error:
        raise FdeslError(f"Cannot write {out}: {error.strerror or error}.") from error
    finally:
        staged.unlink(missing_ok=True)
    return ScoredFile(
        rows.height, int(np.count_nonzero(~observed(rows, scorer.feature_names))), missing, scorer.device
    )
