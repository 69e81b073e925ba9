"""The mirrors that are behind the ledger, because they could not be written."""

from datetime import UTC, datetime

from fdesl_tasks.registry.ledger import Ledger, Outage, read_ledger, update_ledger
from fdesl_tasks.storage import Store

TITLES = {"delta": "The Delta table", "mlflow": "MLflow"}


def record_outage(store: Store, mirror: str, cause: str | None) -> None:
    """Without a `cause`, the mirror has caught up."""
    now = datetime.now(UTC).replace(microsecond=0)

    def change(ledger: Ledger) -> Ledger:
        outages = dict(ledger.outages)
        earlier = outages.pop(mirror, None)
        if cause:
            outages[mirror] = Outage(since=earlier.since if earlier else now, cause=cause)
        return ledger.replace(outages=outages)

    if cause or mirror in read_ledger(store).outages:
        update_ledger(store, change)
