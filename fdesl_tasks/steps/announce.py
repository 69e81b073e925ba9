"""What consumers have not yet been told of. An announcement may be repeated, but is never lost."""

from datetime import date

from fdesl_tasks.integrations.syncing import sync_mirrors
from fdesl_tasks.registry.ledger import read_ledger
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream

Event = dict[str, str]


def new_model(stream: Stream) -> Event | None:
    ledger = read_ledger(stream.store)
    if ledger.live is None or ledger.live == ledger.announced:
        return None
    return {"version": ledger.live, "model": stream.store.url(keys.ModelFiles(ledger.live).onnx)}


def new_scores(stream: Stream, day: date) -> Event | None:
    entry = read_ledger(stream.store).days[day]
    if entry.scores is None or entry.scores.run == entry.announced:
        return None
    manifest = stream.store.url(keys.manifest(keys.SCORES, day))
    # A consumer that the event starts must find the day in the table, or be able to tell that it is not.
    in_table = any(result.ok for result in sync_mirrors(stream, ["delta"]))
    return {
        **({"delta": str(stream.delta_location)} if in_table else {}),
        "day": str(day),
        "manifest": manifest,
        "model_version": entry.scores.version,
        "run": entry.scores.run,
    }
