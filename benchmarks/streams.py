"""Lands real streams as daily files, runs them with the default settings, and grades the unlabelled days.

A WiFi scan becomes one tag, and an access point one antenna. For the reviews, a month becomes a day.
"""

import argparse
import io
import tempfile
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy import datasets
from benchmarks.tables import table_stream
from benchmarks.timing import seconds
from fdesl_tasks.model.batch import score_table
from fdesl_tasks.night.running import run_day
from fdesl_tasks.registry.days import read_rows, read_scores
from fdesl_tasks.registry.ledger import read_ledger
from fdesl_tasks.registry.versions import load_scorer
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream

FIRST_DAY, LAST_LABELLED, LAST_DAY = date(2017, 2, 17), date(2017, 4, 20), date(2017, 9, 6)
LABELLED_MONTHS = 30


def place(folder: Path, area: str, day: object, name: str) -> Path:
    (folder / area / str(day)).mkdir(parents=True, exist_ok=True)
    return folder / area / str(day) / name


def land_wifi(data: Path, folder: Path, *, only_replaced: bool = False, wide: bool = False) -> pd.DataFrame:
    """Gives `day`, `id` and `label` of the rows whose labels it withholds."""
    about, signals = datasets.wifi(data)
    if only_replaced:
        before, after = (
            signals[about["month"].isin(months)].notna().mean() for months in ((9, 10), (13, 14))
        )
        signals = signals.loc[:, (np.maximum(before, after) >= 0.05) & (np.minimum(before, after) < 0.005)]
    tags = [f"3008{tag:020X}" for tag in np.random.default_rng(0).permutation(len(about))]
    scans = about.assign(day=about["time"].dt.date, id=tags, label=about["zone"])
    scans = scans[signals.notna().any(axis=1) & scans["day"].between(FIRST_DAY, LAST_DAY)]
    for day, rows in scans.groupby("day"):
        table = pd.concat([rows[["id", "time"]], signals.loc[rows.index].dropna(axis=1, how="all")], axis=1)
        if not wide:
            table = table.melt(["id", "time"], var_name="antenna", value_name="rssi").dropna()
            table = table.rename(columns={"id": "epc"}).assign(reader="library")
        table.to_csv(place(folder, "landing", day, "reads.csv"), index=False)
        if rows["day"].iloc[0] <= LAST_LABELLED:
            rows[["id", "label"]].to_csv(place(folder, "labels", day, "labels.csv"), index=False)
    return scans.loc[scans["day"] > LAST_LABELLED, ["day", "id", "label"]]


def land_reviews(data: Path, folder: Path) -> pd.DataFrame:
    """A product has one label for all time, so half of them are taught and only the others graded."""
    rows, labels = datasets.reviews(data)
    taught = labels.sample(frac=0.5, random_state=0).index
    written = pd.to_datetime(rows["unixReviewTime"], unit="s")
    months, withheld = (written.dt.year - 2011) * 12 + written.dt.month - 1, []
    for month in range(months.max() + 1):
        start = pd.Timestamp("2024-01-01") + pd.Timedelta(days=month)
        batch = rows[months == month].assign(
            unixReviewTime=int(start.timestamp()), reviewTime=f"{start:%m %d, %Y}"
        )
        batch.to_json(place(folder, "landing", start.date(), "reviews.json.gz"), orient="records", lines=True)
        known = labels[batch["asin"].unique()].rename("label").rename_axis("id").reset_index()
        if month < LABELLED_MONTHS:
            known[known["id"].isin(taught)].to_csv(
                place(folder, "labels", start.date(), "labels.csv"), index=False
            )
        else:
            withheld.append(known[~known["id"].isin(taught)].assign(day=start.date()))
    truth: pd.DataFrame = pd.concat(withheld)
    return truth


STREAMS: dict[str, tuple[str, Callable[[Path, Path], pd.DataFrame]]] = {
    "wifi-swap": ("rfid", partial(land_wifi, only_replaced=True)),
    "wifi": ("rfid", land_wifi),
    "wifi-wide": ("table", partial(land_wifi, wide=True)),
    "reviews": ("reviews", land_reviews),
}


def answer_request(stream: Stream, folder: Path, day: date, truth: pd.DataFrame) -> None:
    """Fills in the day's request for labels, if there is one, and lands it."""
    if request := stream.store.get(keys.request(day)):
        asked = pd.read_csv(io.BytesIO(request.data), dtype=str).drop(columns="label")
        asked.merge(truth[["id", "label"]]).to_csv(place(folder, "labels", day, "answer.csv"), index=False)


def run_days(stream: Stream, first: date, last: date) -> None:
    for step in range((last - first).days + 1):
        run_day(stream, first + timedelta(days=step))


def grade(stream: Stream, truth: pd.DataFrame, version: str | None = None) -> float:
    """The accuracy of the published scores, or of one version. A row without a score counts as wrong."""
    ledger, tables = read_ledger(stream.store), []
    for day in truth["day"].unique():
        if scores := ledger.days[day].scores:
            table = read_scores(stream.store, day, scores)
            if version:
                table = score_table(
                    load_scorer(stream.store, version), read_rows(stream.store, day, scores.rows)
                )
            tables.append(table["id", "prediction"].to_pandas().assign(day=day))
    both = truth.merge(pd.concat(tables), on=["day", "id"], how="left", validate="one_to_one")
    return float((both["prediction"] == both["label"]).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="default: FDESL_DATA_DIR")
    parser.add_argument("--stream", action="append", choices=STREAMS, help="default: all")
    args = parser.parse_args()
    for name in args.stream or STREAMS:
        with tempfile.TemporaryDirectory() as temporary:
            kind, land = STREAMS[name]
            truth = land(datasets.data_folder(args.data), folder := Path(temporary))
            days = sorted(date.fromisoformat(path.name) for path in (folder / "landing").iterdir())
            stream = table_stream(folder, kind=kind)
            taken = seconds(partial(run_days, stream, days[0], days[-1]))
            unadapted = read_ledger(stream.store).live_on(truth["day"].min() - timedelta(days=1))
            print(
                f"{name:<10}{len(truth):>7,} rows graded: {grade(stream, truth):.1%}, and "
                f"{grade(stream, truth, unadapted):.1%} with the model from before those days. {taken:.0f} s"
            )


if __name__ == "__main__":
    main()
