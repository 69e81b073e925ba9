"""The pages: of all streams, of one stream, and of one day. They read the ledger afresh, and never a row."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from typing import Any

import polars as pl

from fdesl_tasks.errors import FdeslError
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.monitoring import charts
from fdesl_tasks.monitoring.digests import MOST_FEATURES, read_digests
from fdesl_tasks.monitoring.health import health
from fdesl_tasks.monitoring.rendering import Links, render
from fdesl_tasks.monitoring.status import day_status
from fdesl_tasks.monitoring.timeline import bands
from fdesl_tasks.monitoring.versions import Version
from fdesl_tasks.registry.ledger import Ledger, read_ledger
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream
from fdesl_tasks.training.forecast import read_forecast

_LISTED_DAYS = 30
_LISTED_FAULTS = 30
_STRIP_DAYS = 60
_STREAMS_AT_ONCE = 8


def stream_page(stream: Stream, links: Links | None = None, now: datetime | None = None) -> str:
    """Without `links` it is one file that needs nothing else."""
    now, ledger = now or datetime.now(UTC), read_ledger(stream.store)
    days = {day: entry for day, entry in ledger.days.items() if entry.verdict != Verdict.NO_DATA}
    digests = pl.DataFrame({"day": list(days)}, {"day": pl.Date}).join(
        read_digests(stream.store, ledger, days), on="day", how="left", maintain_order="left"
    )
    found, sampled = bands(digests), (digests["feature_count"] > MOST_FEATURES).any()
    scored = [day for day, entry in days.items() if entry.scores]
    graded = [day for day in scored if (grade := days[day].grade) and grade.accuracy is not None]
    return render(
        "stream.html",
        links,
        stream=stream,
        now=now,
        ledger=ledger,
        health=health(stream, ledger, now),
        forecast=read_forecast(stream.store, ledger),
        strip=list(ledger.days.items())[-_STRIP_DAYS:],
        scored=day_status(scored[-1], days[scored[-1]]) if scored else None,
        graded=day_status(graded[-1], days[graded[-1]]) if graded else None,
        figures={
            "timeline": charts.timeline(days, found, sampled=sampled) if found else None,
            "accuracy": charts.accuracy(days) if scored else None,
            "volume": charts.volume(days) if days else None,
            "drift": charts.drift(days, stream.settings.features.drift_threshold) if scored else None,
            "mix": charts.mix(days) if scored else None,
        },
        sampled=MOST_FEATURES if sampled else None,
        faults=faults(digests)[:_LISTED_FAULTS],
        days=[day_status(day, days[day]) for day in list(reversed(days))[:_LISTED_DAYS]],
        versions=_versions(ledger, digests),
        moves=[move for move in reversed(ledger.history) if move.day is None or move.action != "promote"],
        docs_url=stream.store.url(keys.DOCS_INDEX),
    )


def day_page(stream: Stream, day: date, links: Links) -> str | None:
    """None if the day has no verdict."""
    ledger = read_ledger(stream.store)
    if (entry := ledger.days.get(day)) is None:
        return None
    trained_on = {found.attempt.version: past for past, found in ledger.accepted().items() if found.attempt}
    scorer_day = trained_on.get(entry.scores.version) if entry.scores else None
    digests = read_digests(stream.store, ledger, {day, scorer_day or day})
    return render(
        "day.html",
        links,
        stream=stream,
        ledger=ledger,
        entry=entry,
        day=day_status(day, entry),
        faults=faults(digests.filter(day=day)),
        versions=_versions(ledger, digests),
        manifest=stream.store.url(keys.manifest(keys.SCORES, day)),
    )


def overview_page(streams: Mapping[Stream, Links], now: datetime | None = None) -> str:
    """Those that need a person come first. A stream whose store is out of reach says so in its row."""

    def look(stream: Stream) -> dict[str, Any]:
        row = {"stream": stream, "links": streams[stream], "health": None, "error": None, "rank": 0}
        try:
            found = health(stream, read_ledger(stream.store), now)
        except FdeslError as error:
            return row | {"error": str(error)}
        return row | {"health": found, "rank": ("bad", "late", "good").index(found.severity)}

    with ThreadPoolExecutor(_STREAMS_AT_ONCE) as pool:
        return render("overview.html", rows=sorted(pool.map(look, streams), key=lambda row: row["rank"]))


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
