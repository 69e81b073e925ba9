"""A `documents` stream that changes language, beside what a user would do without EDM.

The texts are Debian's manual pages and their translations, and the label is the manual's section.
Two days come in the old language with labels, one in both, and two in the new language alone.
No page is in more than one stage, and no label is given after the second day.
"""

import argparse
import gzip
import json
import re
import subprocess
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.ingest import LandedFile
from fdesl_tasks.kinds import kind_of

Matrix = NDArray[np.float32]

FOLDERS = {"en": ".", "de": "de", "fr": "fr", "zh": "zh_CN"}
SECTIONS = "23457"
DAYS = [date(2026, 3, 1) + timedelta(days=n) for n in range(5)]
STAGES = {"previous": DAYS[:2], "evolving": DAYS[2:3], "current": DAYS[3:]}
OVERLAP = 100
CONFIG = """store: store
streams:
  manuals:
    kind: documents
    input: landing/{day}/
    labels: labels/{day}/
"""

# Comments, the title line, which holds the section, then the names of requests and the escapes of roff.
_ROFF = re.compile(
    r"""^[.']\\".*|^\.(?:TH|Dt) .*|^[.']\s*\w+|\\(?:[f*]?\(..|[f*]?\[[^]]*\]|[f*].|.)""", re.MULTILINE
)


def pages(manual: Path, language: str) -> pl.DataFrame:
    """Leaves out the links and stubs that only point to another page."""
    found = []
    for path in sorted((manual / FOLDERS[language]).glob(f"man[{SECTIONS}]/*.gz")):
        source = "" if path.is_symlink() else gzip.decompress(path.read_bytes()).decode(errors="replace")
        if len(text := _ROFF.sub(" ", source)) > 300:
            found.append((path.stem, language, text, f"section {path.parent.name[-1]}"))
    if not found:
        raise SystemExit(f"No pages in {manual / FOLDERS[language]}. docs/kinds.md says how to get them.")
    return pl.DataFrame(found, ["id", "language", "text", "label"], orient="row")


def land(folder: Path, old: pl.DataFrame, new: pl.DataFrame, seed: int) -> None:
    """Pages in both languages are shared out at random. Those in one go to that language's stage."""
    both = old.join(new, "id", "semi")["id"].sort().shuffle(seed)
    overlap, before, after = both[:OVERLAP], both[OVERLAP::2], both[OVERLAP + 1 :: 2]
    previous = old.filter(~pl.col("id").is_in([*overlap, *after])).sample(fraction=1, shuffle=True, seed=seed)
    current = new.filter(~pl.col("id").is_in([*overlap, *before])).sample(fraction=1, shuffle=True, seed=seed)
    evolving = pl.concat([old, new]).filter(pl.col("id").is_in(list(overlap)))
    for day, batch in zip(
        DAYS, (previous[::2], previous[1::2], evolving, current[::2], current[1::2]), strict=True
    ):
        for area in ("landing", "labels"):
            (folder / area / str(day)).mkdir(parents=True)
        batch.drop("label").write_ndjson(folder / f"landing/{day}/pages.jsonl")
        if day in STAGES["previous"]:
            batch.select("id", "label").write_csv(folder / f"labels/{day}/labels.csv")
    (folder / "fdesl.yaml").write_text(CONFIG)


def last_estimate(folder: Path) -> dict[str, float]:
    """What the live model's card says of its accuracy, from no labels."""
    store = folder / "store/manuals"
    version = json.loads((store / "live.json").read_text())["version"]
    metrics = json.loads((store / "models" / version / "card.json").read_text())["metrics"]
    low, high = metrics["interval"]
    return {"estimate": 100 * metrics["estimated_accuracy"], "low": 100 * low, "high": 100 * high}


def run_fdesl(folder: Path) -> pl.DataFrame:
    """The predictions for the current stage, read as a consumer reads them."""
    fdesl = str(Path(sys.executable).with_name("fdesl"))
    command = [fdesl, "run", "manuals", f"--from={DAYS[0]}", f"--to={DAYS[-1]}"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode:
        raise SystemExit(result.stdout + result.stderr)
    days = [folder / f"store/manuals/scores/day={day}" for day in STAGES["current"]]
    files = [day / name for day in days for name in json.loads((day / "_SUCCESS").read_text())["files"]]
    return pl.concat(
        pl.read_parquet(file, columns=["id", "prediction"], hive_partitioning=False) for file in files
    )


def stage_rows(folder: Path) -> list[pl.DataFrame]:
    """The same rows that the pipeline builds, for each stage."""
    kind = kind_of(InputSettings(kind="documents"))
    vocabulary: dict[str, Any] = {}
    tables = {}
    for day in DAYS:
        batch = kind.read_batch([LandedFile("pages", folder / f"landing/{day}/pages.jsonl")], day)
        rows = kind.build_rows(batch.observations, day, [], vocabulary)
        tables[day], vocabulary = rows.table, rows.vocabulary
    return [pl.concat([tables[day] for day in days], how="diagonal") for days in STAGES.values()]


def terms(rows: pl.DataFrame, like: pl.DataFrame) -> Matrix:
    """The columns of `like`, at a scale that suits scikit-learn's default penalty."""
    columns = pl.concat([like.clear(), rows], how="diagonal").select(like.columns).drop("id", "time")
    return (columns.fill_null(0) * 4).to_numpy()


def logistic(x: Matrix, y: NDArray[np.str_], weights: Matrix | None = None) -> LogisticRegression:
    return LogisticRegression(max_iter=300).fit(x, y, sample_weight=weights)


def importance(source: Matrix, target: Matrix) -> Matrix:
    domain = np.repeat([0, 1], [len(source), len(target)])
    model = LogisticRegression(C=0.1, max_iter=200, class_weight="balanced").fit(
        np.vstack([source, target]), domain
    )
    weights: Matrix = np.exp(model.decision_function(source)).clip(0.05, 10)
    weights /= weights.mean()
    return weights


def evolve(old: pl.DataFrame, new: pl.DataFrame, seed: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        land(Path(folder), old, new, seed)
        scored, estimate = dict(run_fdesl(Path(folder)).rows()), last_estimate(Path(folder))
        before, both, after = stage_rows(Path(folder))
    section = dict(pl.concat([old, new]).select("id", "label").rows())
    labels, truth = (np.array([section[page] for page in rows["id"]]) for rows in (before, after))
    previous, evolving_old = terms(before, before), terms(both, before)
    evolving_new, current = terms(both, after), terms(after, after)
    old_model = logistic(previous, labels)
    reweighted = logistic(previous, labels, importance(previous, evolving_old))
    mapping = RidgeCV(np.logspace(-1, 3, 5)).fit(evolving_new, evolving_old)
    weighted = logistic(evolving_new, reweighted.predict(evolving_old), importance(evolving_new, current))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    predictions = {
        "majority": pl.Series(labels).mode().min(),
        "mapping": old_model.predict(mapping.predict(current)),
        "pseudo": logistic(evolving_new, old_model.predict(evolving_old)).predict(current),
        "weighted": weighted.predict(current),
        "fdesl": np.array([scored.get(page) for page in after["id"]]),
        "labelled": cross_val_predict(LogisticRegression(max_iter=300), current, truth, cv=folds),
    }
    accuracies = {name: 100 * float(np.mean(each == truth)) for name, each in predictions.items()}
    return {"pages": len(truth), **accuracies, **estimate}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manual", type=Path, help="the folder that holds man2, de, fr and so on")
    parser.add_argument(
        "--change", action="append", metavar="OLD-NEW", help="default: en-fr, en-de and en-zh"
    )
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    for change in args.change or ["en-fr", "en-de", "en-zh"]:
        old, new = (pages(args.manual, language) for language in change.split("-"))
        means = pl.DataFrame([evolve(old, new, seed) for seed in range(args.seeds)]).mean().row(0, named=True)
        print(change, *(f"{name} {mean:.1f}" for name, mean in means.items()), sep="  ", flush=True)


if __name__ == "__main__":
    main()
