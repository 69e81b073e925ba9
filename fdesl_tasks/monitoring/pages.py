"""The pages: of all streams, of one stream, and of one day. They read the ledger afresh, and never a row."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import partial
from typing import Any

import polars as pl

from fdesl_tasks.common import timeouts
from fdesl_tasks.errors import FdeslError
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.labels.requests import open_request
from fdesl_tasks.monitoring import charts
from fdesl_tasks.monitoring.digests import MOST_FEATURES, read_digests
from fdesl_tasks.monitoring.health import Health, health
from fdesl_tasks.monitoring.rendering import Links, render
from fdesl_tasks.monitoring.status import day_status, night_status, nights
from fdesl_tasks.monitoring.summaries import last_change, rescore_offer, scored_spans
from fdesl_tasks.monitoring.timeline import bands
from fdesl_tasks.monitoring.versions import Version
from fdesl_tasks.registry.ledger import Ledger, read_ledger
from fdesl_tasks.storage import Store, keys
from fdesl_tasks.stream import Stream
from fdesl_tasks.training.switch_off import read_forecast

_LISTED_DAYS = 30
_LISTED_FAULTS = 30
_STRIP_DAYS = 60


@dataclass(frozen=True)
class Origin:
    """The DAG run from which a page was opened."""

    run_id: str
    url: str
    ended: datetime | None
    """None while it runs."""

    def is_overtaken(self, store: Store, ledger: Ledger, day: date) -> bool:
        """Whether the day's verdict, scores or failure came after this run, by a rerun or by a command."""
        entry, failure = ledger.days.get(day), ledger.failures.get(day)
        if self.ended is None:
            return False
        folders = [keys.Run(day, entry.run).folder] if entry and entry.run else []
        if entry and entry.scores:
            folders.append(f"{keys.day_folder(keys.SCORES, day)}{entry.scores.run}/")
        written = [found.modified for folder in folders for found in store.list(folder)]
        return any(moment > self.ended for moment in (*written, *([failure.at] if failure else [])))


def stream_page(stream: Stream, links: Links | None = None, now: datetime | None = None) -> str:
    """Without `links` it is one file that needs nothing else."""
    now, ledger = now or datetime.now(UTC), read_ledger(stream.store)
    days = {day: entry for day, entry in ledger.days.items() if entry.verdict != Verdict.NO_DATA}
    digests = pl.DataFrame({"day": list(days)}, {"day": pl.Date}).join(
        read_digests(stream.store, ledger, days), on="day", how="left", maintain_order="left"
    )
    found, sampled = bands(digests), (digests["feature_count"] > MOST_FEATURES).any()
    scored = [day for day, entry in days.items() if entry.scores]
    trusted = set(ledger.lineage)
    graded = [
        day
        for day, entry in days.items()
        if entry.scores and entry.scores.version in trusted and entry.measured
    ]
    versions = _versions(ledger, digests)
    live = next((found.card for found in versions if found.attempt.version == ledger.live), None)
    listed = [day for day in reversed(nights(ledger)) if day in days or day in ledger.failures]
    return render(
        "stream.html",
        links,
        stream=stream,
        now=now,
        ledger=ledger,
        health=health(stream, ledger, now),
        forecast=read_forecast(stream, ledger),
        change=None if stream.kind.turns_over else last_change(stream.store, ledger),
        offer=rescore_offer(stream, ledger),
        spans=scored_spans(ledger)[:_LISTED_DAYS],
        strip=[night_status(ledger, day) for day in nights(ledger)[-_STRIP_DAYS:]],
        scored=day_status(scored[-1], days[scored[-1]]) if scored else None,
        graded=day_status(graded[-1], days[graded[-1]]) if graded else None,
        figures={
            "timeline": charts.timeline(days, found, sampled=sampled) if found else None,
            "accuracy": charts.accuracy(days) if scored else None,
            "volume": charts.volume(days) if days else None,
            "drift": charts.drift(days, stream.settings.features.drift_threshold) if scored else None,
            "mix": charts.mix(days)
            if any(entry.scores and entry.scores.mix for entry in days.values())
            else None,
        },
        sampled=MOST_FEATURES if sampled else None,
        faults=faults(digests)[:_LISTED_FAULTS],
        days=[night_status(ledger, day) for day in listed[:_LISTED_DAYS]],
        versions=versions,
        request=open_request(stream, ledger),
        refinement=live and live.training.get("refinement"),
        moves=[move for move in reversed(ledger.history) if move.day is None or move.action != "promote"],
        docs_url=stream.store.url(keys.DOCS_INDEX),
    )


def day_page(stream: Stream, day: date, links: Links, origin: Origin | None = None) -> str | None:
    """None if the day has neither a verdict nor a failure."""
    ledger = read_ledger(stream.store)
    if (entry := ledger.days.get(day)) is None and day not in ledger.failures:
        return None
    trained_on = {found.attempt.version: past for past, found in ledger.accepted().items() if found.attempt}
    scorer_day = trained_on.get(entry.scores.version) if entry and entry.scores else None
    digests = read_digests(stream.store, ledger, {day, scorer_day or day} & ledger.days.keys())
    return render(
        "day.html",
        links,
        stream=stream,
        ledger=ledger,
        entry=entry,
        day=night_status(ledger, day),
        origin=origin,
        request=open_request(stream, ledger),
        overtaken=origin and origin.is_overtaken(stream.store, ledger, day),
        forecast=read_forecast(stream, ledger, day),
        withdrawn=any(span.withdrawn and span.first <= day <= span.last for span in scored_spans(ledger)),
        faults=faults(digests.filter(day=day)),
        versions=_versions(ledger, digests),
        manifest=stream.store.url(keys.manifest(keys.SCORES, day)),
    )


def overview_page(streams: Mapping[Stream, Links], now: datetime | None = None) -> str:
    """Those that need a person come first. A stream whose store is out of reach says so in its row."""

    def look(stream: Stream) -> Health:
        return health(stream, read_ledger(stream.store), now)

    rows: list[dict[str, Any]] = []
    for stream, wait in [(each, timeouts.begin(partial(look, each), each.name)) for each in streams]:
        row = {"stream": stream, "links": streams[stream], "health": None, "error": None, "rank": -1}
        try:
            found = wait()
        except FdeslError as error:
            rows.append(row | {"error": str(error)})
        else:
            rows.append(row | {"health": found, "rank": ("bad", "late", "good").index(found.severity)})
    return render("overview.html", rows=sorted(rows, key=lambda row: row["rank"]))


def faults(digests: pl.DataFrame) -> list[dict[str, Any]]:
    """Each reason for quarantine on each day, the latest day first."""
    days = digests.filter(pl.col("quarantine").list.len() > 0).reverse()
    return days.select("day", "quarantine").explode("quarantine").unnest("quarantine").to_dicts()


def _versions(ledger: Ledger, digests: pl.DataFrame) -> list[Version]:
    """The candidates of those days, the latest first."""
    accepted = ledger.accepted()
    return [
        Version(day, attempt, card)
        for day, card in digests["day", "card"].reverse().iter_rows()
        if day in accepted and (attempt := accepted[day].attempt)
    ]
