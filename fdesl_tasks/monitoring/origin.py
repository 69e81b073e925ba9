"""The DAG run from which a page was opened, and whether the page still shows that run's result."""

from dataclasses import dataclass
from datetime import date, datetime

from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.storage import Store, keys


@dataclass(frozen=True)
class Origin:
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
