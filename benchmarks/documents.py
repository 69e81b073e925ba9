"""A `documents` stream that changes language, beside what a user would do without EDM.

The texts are Debian's manual pages and their translations, and the label is the manual's section.
Two days come in the old language with labels, one in both, and two in the new language alone.
No page is in more than one stage, and no label is given after the second day.
"""

import argparse
import gzip
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from benchmarks import languages
from benchmarks.languages import DAYS
from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.ingest.names import LandedFile
from fdesl_tasks.kinds import kind_of
from fdesl_tasks.kinds.reading import read_batch
from fdesl_tasks.night.running import run_day

Matrix = NDArray[np.float32]

FOLDERS = {"en": ".", "de": "de", "fr": "fr", "zh": "zh_CN"}
SECTIONS = "23457"
STAGES = {"previous": DAYS[:2], "evolving": DAYS[2:3], "current": DAYS[3:]}
OVERLAP = 100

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
        raise SystemExit(f"No pages in {manual / FOLDERS[language]}. See docs/benchmarks.md to get them.")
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
        languages.land(folder, day, batch, labelled=day in STAGES["previous"])


def run_fdesl(folder: Path, encoder: str | None) -> tuple[dict[str, str], dict[str, float]]:
    """The predictions for the current stage, and what the last day says of them."""
    stream = languages.open_stream(folder, encoder)
    for day in DAYS:
        run_day(stream, day)
    scored = {
        page: label for day in STAGES["current"] for page, label in languages.predictions(stream, day).items()
    }
    return scored, languages.shown(stream, DAYS[-1])


def stage_rows(folder: Path) -> list[pl.DataFrame]:
    """The same rows that the pipeline builds, for each stage."""
    kind = kind_of(InputSettings(kind="documents"))
    vocabulary: dict[str, Any] = {}
    tables = {}
    for day in DAYS:
        batch = read_batch(kind, [LandedFile("pages", folder / f"landing/{day}/texts.jsonl")], day)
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


def evolve(old: pl.DataFrame, new: pl.DataFrame, seed: int, encoder: str | None) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        land(Path(folder), old, new, seed)
        scored, estimate = run_fdesl(Path(folder), encoder)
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
    parser.add_argument("--encoder", nargs="?", const=languages.ENCODER, help="default: none")
    args = parser.parse_args()
    languages.encode_each_text_once()
    for change in args.change or ["en-fr", "en-de", "en-zh"]:
        old, new = (pages(args.manual, language) for language in change.split("-"))
        means = (
            pl.DataFrame([evolve(old, new, seed, args.encoder) for seed in range(args.seeds)])
            .mean()
            .row(0, named=True)
        )
        print(change, *(f"{name} {mean:.1f}" for name, mean in means.items()), sep="  ", flush=True)


if __name__ == "__main__":
    main()
