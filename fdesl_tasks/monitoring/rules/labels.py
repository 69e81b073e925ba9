"""The health rules for labels that are wanted, unusable, unused or deleted."""

from collections.abc import Iterator
from datetime import date, timedelta

from fdesl_tasks.common.text import abbreviate, counted
from fdesl_tasks.labels.intake import describe_withdrawal
from fdesl_tasks.labels.requests import open_request
from fdesl_tasks.monitoring.rules.problem import Problem
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.stream import Stream

_LISTED_DAYS = 4
_UNUSED_LABELS_SHOWN = timedelta(days=7)


def labels_wanted(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    """The requests of unreliable and unscored days go out with those days' own alerts."""
    request = open_request(stream, ledger, night)
    if request and request.cause == "change" and stream.settings.alerts.notices:
        day, reasons = request.day, (request.headline, *request.reasons)
        yield Problem(
            f"request:{day}", day, "labels are wanted", reasons, request.command, alert_on=day, is_notice=True
        )


def unusable_labels(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    """Files that are unusable day after day have one cause."""
    since = None
    for day, labels in ledger.labels.items():
        since = (since or labels.problem_since) if labels.problem else None
        if labels.problem:
            title = "labels cannot be used"
            headline = f"The labels of {day} cannot be used because of {abbreviate(labels.faulty, 2)}."
            yield Problem(
                f"labels:{since}",
                day,
                title,
                (labels.problem,),
                alert_on=labels.problem_since,
                headline=headline if labels.faulty else None,
            )


def unused_labels(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    checks = ((day, labels.check) for day, labels in ledger.labels.items() if labels.check)
    unused = {day: c.unused for day, c in checks if c.unused and night - c.night < _UNUSED_LABELS_SHOWN}
    for day in sorted(unused)[-_LISTED_DAYS:]:
        yield Problem(f"unused:{day}", day, "labels are not used", unused[day])


def withdrawn_labels(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    """For as long as the model that learnt from them is live."""
    learnt = [
        (day, found.withdrawn, found.counts_from)
        for day, found in ledger.labels.items()
        if found.withdrawn and found.withdrawn.learnt_by and found.withdrawn.learnt_by == ledger.live
    ]
    if learnt:
        day, withdrawn, noticed = learnt[-1]
        others = f" So were those of {counted(len(learnt) - 1, 'earlier day')}." if learnt[1:] else ""
        reasons = (
            describe_withdrawal(stream, day, withdrawn) + others,
            f"{ledger.live} learnt from them, and is still live. Land other labels, or roll it back.",
        )
        history = f"fdesl history {stream.name}"
        yield Problem(
            f"withdrawn:{ledger.live}", day, "labels were deleted", reasons, history, alert_on=noticed
        )
