"""Makes a stream's days again from their landed files, with today's settings and labels."""

import logging
from collections.abc import Callable
from datetime import date

from fdesl_tasks.errors import DayFailedError
from fdesl_tasks.monitoring.docs import refresh_index
from fdesl_tasks.progress import track
from fdesl_tasks.registry.controls import pin
from fdesl_tasks.registry.drafts import Draft, commit_draft
from fdesl_tasks.registry.ledger import Day, Ledger, read_ledger
from fdesl_tasks.steps.night import run_day
from fdesl_tasks.stream import Stream

log = logging.getLogger(__name__)


def rebuild(stream: Stream, draft: Draft, on_day: Callable[[date, Day], None] = lambda *_: None) -> Ledger:
    """A rejected day is passed over, as on any night. Any other failure leaves the stream as it was."""
    pinned_from = draft.pinned_from
    for day in track(draft.days, "rebuilding"):
        if day == pinned_from:
            pin(draft.stream.store, draft.base.live, reason="It stays pinned.")
        try:
            run_day(draft.stream, day, force=True)
        except DayFailedError as error:
            log.warning("%s", error)
        on_day(day, read_ledger(draft.stream.store).days[day])
    ledger = commit_draft(stream, draft)
    refresh_index(stream, ledger)
    return ledger
