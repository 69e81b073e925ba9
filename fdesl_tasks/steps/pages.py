"""Keeps a stream's stored reports up to date."""

from datetime import date
from itertools import islice

from fdesl_tasks.monitoring import docs
from fdesl_tasks.monitoring.digests import keep_digests
from fdesl_tasks.registry.ledger import Ledger, read_ledger
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream


def refresh_pages(stream: Stream, day: date, ledger: Ledger | None = None) -> None:
    """Stores the digest and the Data Docs of a day whose verdict is in the ledger.

    It does the same for the run before, in case that one died at this point. A day without data has neither.
    """
    store, ledger = stream.store, ledger or read_ledger(stream.store)
    if ledger.days[day].run is None:
        return
    runs = (keys.Run(past, entry.run) for past, entry in reversed(ledger.days.items()) if entry.run)
    for run in islice((run for run in runs if run.day <= day), 2):
        page = keys.docs_page(run.day, run.id)
        if store.get(page) is None:  # it is written last, and so vouches for the rest
            keep_digests(store, {run.day: ledger.days[run.day]})
            store.put(keys.DOCS_INDEX, docs.index_page(stream, ledger).encode())
            store.create(page, docs.run_page(stream, ledger, run).encode())
