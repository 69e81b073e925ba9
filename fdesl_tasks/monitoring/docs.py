"""A stream's Data Docs: a page for each run, and an index. In the store they make a static site."""

import logging
from datetime import date
from itertools import islice
from typing import TYPE_CHECKING

from fdesl_tasks.monitoring.digests import keep_digests, read_digests
from fdesl_tasks.monitoring.pages import Origin, faults
from fdesl_tasks.monitoring.rendering import Links, render
from fdesl_tasks.registry.ledger import Ledger, read_ledger
from fdesl_tasks.storage import keys
from fdesl_tasks.storage.records import decode
from fdesl_tasks.stream import Stream

if TYPE_CHECKING:
    from fdesl_tasks.validation.docs import Document

log = logging.getLogger(__name__)


def refresh_pages(stream: Stream, ledger: Ledger, day: date) -> None:
    """Stores the digest and the Data Docs of a day whose verdict is in the ledger.

    It does the same for the run before, in case that one died at this point. A day without data has neither.
    """
    if ledger.days[day].run is None:
        return
    store = stream.store
    runs = (keys.Run(past, entry.run) for past, entry in reversed(ledger.days.items()) if entry.run)
    for run in islice((run for run in runs if run.day <= day), 2):
        page = keys.docs_page(run.day, run.id)
        if store.get(page) is None:  # it is written last, and so vouches for the rest
            keep_digests(store, {run.day: ledger.days[run.day]})
            refresh_index(stream, ledger)
            store.create(page, run_page(stream, ledger, run).encode())


def refresh_index(stream: Stream, ledger: Ledger) -> None:
    stream.store.put(keys.DOCS_INDEX, index_page(stream, ledger).encode())


def index_page(stream: Stream, ledger: Ledger, links: Links | None = None) -> str:
    days = [
        (day, entry, keys.docs_page(day, entry.run).removeprefix(keys.DOCS))
        for day, entry in reversed(ledger.days.items())
        if entry.run
    ]
    return render("docs_index.html", links, stream=stream, days=days)


def validated_run(stream: Stream, ledger: Ledger, day: date) -> str | None:
    """The run whose validation stands for a day: one that waits, that of its verdict, or one that broke."""
    if ledger.waiting and ledger.waiting.day == day:
        return ledger.waiting.run
    if day in ledger.days and (run := ledger.days[day].run):
        return run
    written = stream.store.list(keys.day_folder(keys.RUNS, day)) if day in ledger.failures else []
    runs = (
        (entry, keys.run_of(entry.key)) for entry in sorted(written, key=lambda e: e.modified, reverse=True)
    )
    return next((found.id for entry, found in runs if found and entry.key == found.validation), None)


def stored_page(stream: Stream, run: keys.Run, origin: Origin | None = None) -> str | None:
    """A run that broke has stored no page, so its page is made now. None if it has no result."""
    blob, ledger = stream.store.get(keys.docs_page(run.day, run.id)), read_ledger(stream.store)
    if blob is None and validated_run(stream, ledger, run.day) != run.id:
        return None
    page = blob.data.decode(errors="replace") if blob else run_page(stream, ledger, run)
    if origin is None:
        return page
    banner = render(
        "origin.html", origin=origin, overtaken=origin.is_overtaken(stream.store, ledger, run.day)
    )
    return page.replace("</header>", f"</header>{banner}", 1)


def run_page(stream: Stream, ledger: Ledger, run: keys.Run) -> str:
    """A run that could not read its files has no results, and one that was rejected has only the first."""
    entry = ledger.days.get(run.day)
    documents = (_document(stream, key) for key in (run.validation, run.detection))
    return render(
        "docs_run.html",
        stream=stream,
        day=run.day,
        entry=entry if entry and entry.run == run.id else None,
        is_waiting=bool(ledger.waiting and ledger.waiting.run == run.id),
        documents=[found for found in documents if found],
        faults=faults(read_digests(stream.store, ledger, {run.day} & ledger.days.keys())),
    )


def _document(stream: Stream, key: str) -> "Document | None":
    if (blob := stream.store.get(key)) is None:
        return None
    from fdesl_tasks.validation.docs import Document, Element, document
    from fdesl_tasks.validation.engine import StoredResult

    result, url = decode(StoredResult, blob.data, stream.store.url(key)).result, stream.store.url(key)
    try:
        return document(result)
    except Exception as error:  # a suite may hold any expectation, whose renderer must not fail the night
        log.warning("Data Docs cannot show %s: %s", url, error)
        apology = Element("text", f"Great Expectations cannot show this result. It is in {url}.")
        return Document(str(result.get("suite_name")), bool(result.get("success")), (apology,))
