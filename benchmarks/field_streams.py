"""Runs field recordings through the pipeline, and sets each day's accuracy beside what was shown.

Labels stop after the first few days. `frozen` is the model of that moment, left alone. `peer` is gradient
boosting, trained once on those labels. `guess` always names the commonest label.
"""

import argparse
import logging
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import f1_score

from benchmarks.accuracy import datasets
from benchmarks.streams import answer_request, place
from benchmarks.tables import table_stream
from fdesl_tasks.errors import DayFailedError
from fdesl_tasks.model.batch import score_table
from fdesl_tasks.night.running import run_day
from fdesl_tasks.registry.days import read_rows, read_scores
from fdesl_tasks.registry.ledger import read_ledger
from fdesl_tasks.registry.publishing import flags
from fdesl_tasks.registry.versions import load_scorer
from fdesl_tasks.stream import Stream

FIRST_DAY = date(2026, 1, 1)


@dataclass(frozen=True)
class Recording:
    rows: pd.DataFrame
    labels: pd.Series
    days: pd.Series
    """Anything that sorts. Its values become consecutive days."""
    labelled_days: int
    settings: dict[str, Any] = field(default_factory=dict)
    answers_requests: bool = False


def replace_sensors(
    rows: pd.DataFrame, days: pd.Series, old: list[str], new: list[str], first: int, last: int
) -> None:
    """Leaves both sets of sensors only on the days from `first` to `last`."""
    rows.loc[days < first, new] = np.nan
    rows.loc[days > last, old] = np.nan


def office(data: Path, fault: str = "", **settings: Any) -> Recording:
    minutes = datasets.recording(data, "office-occupancy")[::3]
    rows, late = minutes.drop(columns=["time", "Occupancy"]), minutes["time"] >= "2015-02-09"
    light, warmth = rows["Light"], rows["Temperature"]
    faults = {
        "stuck": {"Light": light.mask(late, 450)},
        "units": {"Temperature": warmth.mask(late, warmth * 1.8 + 32)},
        "renamed": {"Light": light.mask(late), "Lux": light.where(late)},
    }
    return Recording(
        rows.assign(**faults.get(fault, {})), minutes["Occupancy"], minutes["time"].dt.date, 4, settings
    )


def room(data: Path) -> Recording:
    readings = datasets.recording(data, "room-occupancy")
    return Recording(
        readings.drop(columns=["time", "people"]), readings["people"], readings["time"].dt.date, 2
    )


def air(data: Path, *, swap: bool = False) -> Recording:
    hours, bands = datasets.air(data, "CO(GT)", (2, 4))
    rows, fortnights = (
        hours.filter(regex="^PT08|^T$|^RH$").copy(),
        (hours["time"] - hours["time"].min()).dt.days // 14,
    )
    if swap:
        sensors = list(rows.filter(like="PT08").columns)
        replace_sensors(rows, fortnights, sensors[:2], sensors[2:], 6, 7)
    return Recording(rows, bands, fortnights, 4)


def gas(data: Path) -> Recording:
    batches = datasets.gas(data)
    rows = pd.concat({number: batch[0].assign(gas=batch[1]) for number, batch in batches.items()})
    rows = rows.reset_index(level=0, names="batch").reset_index(drop=True)
    return Recording(rows.drop(columns=["batch", "gas"]), rows["gas"], rows["batch"], 2)


def ward(data: Path, *, answers_requests: bool = False) -> Recording:
    reads = datasets.ward(data, 1)[::3]
    old, new = ["frontal", "vertical", "lateral"], list(reads.filter(like="rssi_").columns)
    rows, days = reads[old + new].copy(), (reads["trial"].str[3:5].astype(int) - 1) // 5
    replace_sensors(rows, days, old, new, 6, 7)
    return Recording(rows, reads["activity"], days, 5, answers_requests=answers_requests)


def _replaced_access_points(data: Path) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The scans, the signals of the access points that went or came, and the latter, the most heard first."""
    about, signals = datasets.wifi(data)
    before, after = (signals[about["month"].isin(months)].notna().mean() for months in ((9, 10), (13, 14)))
    old, new = before[(before >= 0.05) & (after < 0.005)], after[(after >= 0.05) & (before < 0.005)]
    about = about.assign(day=about["time"].dt.strftime("%F"))
    return about, signals[[*old.index, *new.index]], list(new.sort_values(ascending=False).index)


def wifi_rare(data: Path) -> Recording:
    about, signals, _ = _replaced_access_points(data)
    is_rare = about["zone"] == "floor5-low-y"
    thinned = ~is_rare | (np.random.default_rng(0).random(len(about)) < 1 / 8)
    kept = about["day"].between("2017-03-01", "2017-07-04") & thinned & signals.notna().any(axis=1)
    days = about["day"][kept]
    return Recording(
        signals[kept], is_rare[kept].map({True: "fault", False: "ok"}), days, days[days < "2017-05"].nunique()
    )


def wifi_rolling(data: Path) -> Recording:
    about, signals, new = _replaced_access_points(data)
    scans = about[about["day"] >= "2017-06-01"].groupby("day").sample(frac=0.4, random_state=0).sort_index()
    rows, days = signals.loc[scans.index, new[:16]], scans["day"].rank(method="dense").astype(int) - 1
    for step in range(4):
        four = new[4 * step : 4 * step + 4]
        replace_sensors(rows, days, four[::2], four[1::2], 3 + 3 * step, 3 + 3 * step)
    kept = (days < 18) & rows.notna().any(axis=1)
    return Recording(rows[kept], scans["zone"][kept], days[kept], 3)


STREAMS: dict[str, Callable[[Path], Recording]] = {
    "office": office,
    **{f"office-{fault}": partial(office, fault=fault) for fault in ("stuck", "units", "renamed")},
    "office-aliased": partial(office, fault="renamed", aliases={"lux": "light"}),
    "room": room,
    "air": air,
    "air-swap": partial(air, swap=True),
    "gas": gas,
    "wifi-rare": wifi_rare,
    "wifi-rolling": wifi_rolling,
    "ward-swap": ward,
    "ward-answered": partial(ward, answers_requests=True),
}


def run(recording: Recording, folder: Path) -> tuple[Stream, pd.DataFrame]:
    """Gives the stream, and `day`, `id`, `label` and `labelled` for each row."""
    numbers = recording.days.rank(method="dense").astype(int) - 1
    truth = pd.DataFrame(
        {"day": numbers.map(lambda n: FIRST_DAY + timedelta(days=n)), "label": recording.labels.astype(str)}
    )
    truth = truth.assign(
        id=[f"r{row}" for row in range(len(truth))], labelled=numbers < recording.labelled_days
    )
    stream = table_stream(folder, **recording.settings)
    for day, known in truth.groupby("day"):
        rows = recording.rows.loc[known.index].dropna(axis=1, how="all").assign(id=known["id"])
        rows.to_csv(place(folder, "landing", day, "rows.csv"), index=False)
        if known["labelled"].all():
            known[["id", "label"]].to_csv(place(folder, "labels", day, "labels.csv"), index=False)
        with suppress(DayFailedError):
            run_day(stream, known["day"].iloc[0])
        if recording.answers_requests:
            answer_request(stream, folder, known["day"].iloc[0], known)
    return stream, truth


def grade(recording: Recording, stream: Stream, truth: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    """A row for each day without labels, and the F1 score of the rarest class on them."""
    taught, ledger = truth[truth["labelled"]], read_ledger(stream.store)
    known = recording.rows.loc[taught.index].dropna(axis=1, how="all")
    peer = HistGradientBoostingClassifier(random_state=0).fit(known, taught["label"])
    later = truth[~truth["labelled"]].assign(guess=taught["label"].mode()[0], product="", frozen="")
    later = later.assign(peer=peer.predict(recording.rows.loc[later.index, known.columns]))
    frozen, shown = load_scorer(stream.store, str(ledger.live_on(later["day"].min()))), {}
    for day, entry in ledger.days.items():
        if (today := later["day"] == day).any() and (scores := entry.scores):
            tables = (
                read_scores(stream.store, day, scores),
                score_table(frozen, read_rows(stream.store, day, scores.rows)),
            )
            for name, table in zip(("product", "frozen"), tables, strict=True):
                later.loc[today, name] = later["id"][today].map(dict(table["id", "prediction"].iter_rows()))
            flagged = bool({"unreliable", "degraded"} & set(flags(entry)))
            shown[day] = {
                "shown": 100 * scores.estimated_accuracy,
                "flagged": flagged,
                "asked": entry.request is not None,
            }
    right = later[["product", "frozen", "peer", "guess"]].eq(later["label"], axis=0)
    rarest = taught["label"].value_counts().index[-1]
    rare_f1 = 100 * f1_score(later["label"] == rarest, later["product"] == rarest, zero_division=np.nan)
    return (100 * right.groupby(later["day"]).mean()).join(
        pd.DataFrame.from_dict(shown, orient="index")
    ), rare_f1


def summarise(days: pd.DataFrame) -> dict[str, float]:
    """A surprise is an unflagged day 20 points below what was shown. A false alarm is a flag above 85%."""
    flagged, excess = days["flagged"].astype(bool), days["shown"] - days["product"]
    return {
        **{name: days[name].mean() for name in ("product", "frozen", "peer", "guess")},
        "worst loss": (days["frozen"] - days["product"]).max(),
        "shown error": excess.abs().mean(),
        "surprises": (~flagged & (excess > 20)).sum(),
        "flagged": flagged.sum(),
        "false alarms": (flagged & (days["product"] > 85)).sum(),
        "days": len(days),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="default: FDESL_DATA_DIR")
    parser.add_argument("--stream", nargs="+", choices=STREAMS, default=list(STREAMS))
    args, means = parser.parse_args(), {}
    logging.disable(logging.WARNING)
    for name in args.stream:
        recording = STREAMS[name](datasets.data_folder(args.data))
        with tempfile.TemporaryDirectory() as folder:
            days, rare_f1 = grade(recording, *run(recording, Path(folder)))
        means[name] = summarise(days) | {"rarest F1": rare_f1}
        print(name, days.round(1).to_string(), sep="\n", flush=True)
    print(pd.DataFrame(means).T.round(1).to_string())


if __name__ == "__main__":
    main()
