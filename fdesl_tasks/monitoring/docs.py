"""A stream's Data Docs: a page for each run, and an index. In the store they make a static site."""

import logging
from typing import TYPE_CHECKING

from fdesl_tasks.monitoring.digests import read_digests
from fdesl_tasks.monitoring.pages import faults
from fdesl_tasks.monitoring.rendering import Links, render
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.storage import keys
from fdesl_tasks.storage.records import decode
from fdesl_tasks.stream import Stream

if TYPE_CHECKING:
    from fdesl_tasks.validation.docs import Document

log = logging.getLogger(__name__)


def index_page(stream: Stream, ledger: Ledger, links: Links | None = None) -> str:
    days = [
        (day, entry, keys.docs_page(day, entry.run).removeprefix(keys.DOCS))
        for day, entry in reversed(ledger.days.items())
        if entry.run
    ]
    return render("docs_index.html", links, stream=stream, days=days)


def run_page(stream: Stream, ledger: Ledger, run: keys.Run) -> str:
    """A run that could not read its files has no results, and one that was rejected has only the first."""
    documents = (_document(stream, key) for key in (run.validation, run.detection))
    return render(
        "docs_run.html",
        stream=stream,
        day=run.day,
        entry=ledger.days[run.day],
        documents=[found for found in documents if found],
        faults=faults(read_digests(stream.store, ledger, [run.day])),
    )


def _document(stream: Stream, key: str) -> "Document | None":
    if (blob := stream.store.get(key)) is None:
        return None
    from fdesl_tasks.validation.docs import Block, Document, document
    from fdesl_tasks.validation.engine import StoredResult

    result, url = decode(StoredResult, blob.data, stream.store.url(key)).result, stream.store.url(key)
    try:
        return document(result)
    except Exception as error:  # a suite may hold any expectation, whose renderer must not fail the night
        log.warning("Data Docs cannot show %s: %s", url, error)
        apology = Block("text", f"Great Expectations cannot show this result. It is in {url}.")
        return Document(str(result.get("suite_name")), bool(result.get("success")), (apology,))
