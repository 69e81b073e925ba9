"""Ledgers written by hand, for the rules that read nothing else."""

from fdesl_tasks.config import Config, StreamSettings
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.registry.entries import Accepted, Attempt, Day, Evaluation, Scores, StoredRows
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.stream import Stream
from tests.support.site import day

ROWS = StoredRows(run="run", parts=1, count=1000, source="files")


def stream(kind="rfid", **alerts):
    settings = StreamSettings(kind=kind, input="landing/{day}/", alerts=alerts)
    return Stream(Config(store="store", streams={"dock": settings}), "dock")


def entry(verdict="stable", *, estimate=0.9, accuracy=None, labels=1000, refused=None, **accepted):
    """`refused` is the method of a candidate that the gate turned down."""
    plain = Day(verdict=Verdict(verdict), reasons=(f"It is {verdict}",))
    if verdict in {"no_data", "rejected"}:
        return plain
    attempt = refused and Attempt(
        version="v2", method=refused, outcome="refused", reasons=("It lost.",), parent="v1", current_rows=0
    )
    return plain.replace(
        accepted=Accepted(
            **{"complete": True, **accepted},
            run="run",
            verdict=verdict,
            rows=ROWS,
            state_run="run",
            grounds="",
            attempt=attempt,
        ),
        scores=Scores(
            run="run",
            rows=ROWS,
            accepted_run="run",
            version="v1",
            device="cpu",
            estimated_accuracy=estimate,
            interval=(estimate, estimate),
            mix={"north": 1000},
            blind_rows=0,
        ),
        grade=accuracy and Evaluation(labelled=labels, accuracy=accuracy),
    )


def ledger(*entries):
    """From day 1 on. A word stands for an ordinary day with that verdict."""
    days = {day(number): entry(e) if isinstance(e, str) else e for number, e in enumerate(entries, 1)}
    return Ledger(days=days).moved("promote", "v1", "The first.")
