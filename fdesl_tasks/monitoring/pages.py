"""The pages: of all streams, of one stream, and of one day. They read the ledger afresh, and never a row."""

from base64 import b64encode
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
from fdesl_tasks.monitoring.change_costs import change_costs
from fdesl_tasks.monitoring.digests import MOST_FEATURES, read_digests, shown_card
from fdesl_tasks.monitoring.health import health
from fdesl_tasks.monitoring.progress import rollout_progress
from fdesl_tasks.monitoring.rendering import Links, render
from fdesl_tasks.monitoring.rules.trust import disproof, scores_to_mend
from fdesl_tasks.monitoring.status import day_status, night_status, nights
from fdesl_tasks.monitoring.summaries import last_change, rescore_offer, scored_spans
from fdesl_tasks.monitoring.timeline import bands
from fdesl_tasks.monitoring.versions import Version, states
from fdesl_tasks.registry.entries import Waiting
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
    versions = _versions(stream.store, ledger, digests, ledger.waiting)
    live = next((found.card for found in versions if found.state == "live"), None)
    live, request = live or shown_card(stream.store, ledger.live), open_request(stream, ledger)
    file = stream.store.get(keys.request(request.day)) if request and not links else None
    listed = [day for day in reversed(nights(ledger)) if day in days or day in ledger.failures]
    return render(
        "stream.html",
        links,
        stream=stream,
        now=now,
        ledger=ledger,
        health=health(stream, ledger, now, links.running if links else ()),
        costs=() if stream.kind.turns_over else change_costs(ledger)[:_LISTED_DAYS],
        live=live,
        forecast=read_forecast(stream, ledger),
        change=None if stream.kind.turns_over else last_change(stream.store, ledger),
        rollout=rollout_progress(stream, ledger),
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
        request=request,
        request_file=file and f"data:text/csv;base64,{b64encode(file.data).decode()}",
        refinement=live and live.training.get("refinement"),
        moves=[move for move in reversed(ledger.history) if move.day is None or move.action != "promote"],
        docs_url=stream.store.url(keys.DOCS_INDEX),
    )


def day_page(stream: Stream, day: date, links: Links, origin: Origin | None = None) -> str | None:
    """None if the day has neither a verdict, a failure nor a candidate that waits."""
    ledger = read_ledger(stream.store)
    waiting = ledger.waiting if ledger.waiting and ledger.waiting.day == day else None
    if (entry := ledger.days.get(day)) is None and day not in ledger.failures and not waiting:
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
        waiting=waiting,
        disproof=disproof(stream, day, entry) if entry else (),
        mending=[found for found in scores_to_mend(stream, ledger, day) if found.day == day],
        request=open_request(stream, ledger),
        overtaken=origin and origin.is_overtaken(stream.store, ledger, day),
        forecast=read_forecast(stream, ledger, day),
        withdrawn=any(span.withdrawn and span.first <= day <= span.last for span in scored_spans(ledger)),
        faults=faults(digests.filter(day=day)),
        versions=_versions(stream.store, ledger, digests, waiting),
        manifest=stream.store.url(keys.manifest(keys.SCORES, day)),
    )


def overview_page(streams: Mapping[Stream, Links], now: datetime | None = None) -> str:
    """Those that need a person come first. A stream whose store is out of reach says so in its row."""

    def look(stream: Stream) -> dict[str, Any]:
        ledger = read_ledger(stream.store)
        found = health(stream, ledger, now, streams[stream].running)
        return {
            "health": found,
            "rank": ("bad", "late", "good").index(found.severity),
            "waiting": ledger.waiting,
            "forecast": read_forecast(stream, ledger),
            "request": open_request(stream, ledger),
        }

    rows: list[dict[str, Any]] = []
    for stream, wait in [(each, timeouts.begin(partial(look, each), each.name)) for each in streams]:
        row = {"stream": stream, "links": streams[stream], "health": None, "error": None, "rank": -1}
        try:
            rows.append(row | wait())
        except FdeslError as error:
            rows.append(row | {"error": str(error)})
    airflow = next((links.dag.airflow for links in streams.values() if links.dag), None)
    return render("overview.html", rows=sorted(rows, key=lambda row: row["rank"]), airflow=airflow)


def faults(digests: pl.DataFrame) -> list[dict[str, Any]]:
    """Each reason for quarantine on each day, the latest day first."""
    days = digests.filter(pl.col("quarantine").list.len() > 0).reverse()
    return days.select("day", "quarantine").explode("quarantine").unnest("quarantine").to_dicts()


def _versions(store: Store, ledger: Ledger, digests: pl.DataFrame, waiting: Waiting | None) -> list[Version]:
    """The candidates of those days, the latest first."""
    accepted, state = ledger.accepted(), states(ledger)
    versions = [
        Version(day, attempt, card, state.get(attempt.version, attempt.fate))
        for day, card in digests["day", "card"].reverse().iter_rows()
        if day in accepted and (attempt := accepted[day].attempt)
    ]
    if waiting:
        shown = shown_card(store, waiting.attempt.version)
        versions.insert(
            0, Version(waiting.day, waiting.attempt, shown.model_dump_json() if shown else None, "waiting")
        )
    return versions
