"""What consumers have not yet been told of. An announcement may be repeated, but is never lost."""

from datetime import date

from fdesl_tasks.registry.ledger import Ledger, read_ledger, update_ledger
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream

News = dict[str, str]


def new_model(stream: Stream) -> News | None:
    ledger = read_ledger(stream.store)
    if ledger.live is None or ledger.live == ledger.announced:
        return None
    return {"version": ledger.live, "model": stream.store.url(keys.Model(ledger.live).onnx)}


def new_scores(stream: Stream, day: date) -> News | None:
    entry = read_ledger(stream.store).days[day]
    if entry.scores is None or entry.scores.run == entry.announced:
        return None
    manifest = stream.store.url(keys.manifest(keys.SCORES, day))
    return {
        "day": str(day),
        "manifest": manifest,
        "model_version": entry.scores.version,
        "run": entry.scores.run,
    }


def mark_announced(stream: Stream, day: date, model: News | None, scores: News | None) -> None:
    def change(ledger: Ledger) -> Ledger:
        if scores:
            ledger = ledger.with_day(day, ledger.days[day].replace(announced=scores["run"]))
        return ledger.replace(announced=model["version"]) if model else ledger

    if model or scores:
        update_ledger(stream.store, change)
