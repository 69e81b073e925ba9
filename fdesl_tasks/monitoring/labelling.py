"""The open request for labels."""

from datetime import date
from itertools import islice

from fdesl_tasks.frozen import Frozen
from fdesl_tasks.registry.ledger import Ledger, RequestCause
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream
from fdesl_tasks.text import counted

# After so many days with data, the things that a request names have moved on.
_OPEN_DAYS = 7
_WHY: dict[RequestCause, str] = {
    "change": "The features have changed, and no label has checked the model since.",
    "unreliable": "The day's scores are unreliable.",
    "unscored": "No model can read the day.",
    "command": "They were chosen by `fdesl ask`.",
}


class OpenRequest(Frozen):
    day: date
    rows: int
    cause: RequestCause
    file: str
    advice: str
    command: str

    @property
    def headline(self) -> str:
        return f"Labels are wanted for {counted(self.rows, 'row')} of {self.day}."

    @property
    def reasons(self) -> tuple[str, ...]:
        return _WHY[self.cause], f"The request is {self.file}.", self.advice


def open_request(stream: Stream, ledger: Ledger, night: date = date.max) -> OpenRequest | None:
    """The latest request, unless labels for its day or a later one have been taken in."""
    for day in islice((day for day in ledger.accepted() if day <= night), _OPEN_DAYS):
        entry = ledger.days[day]
        if entry.grade and (entry.grade.asked or not entry.request or entry.request.cause != "command"):
            break
        if entry.request:
            return OpenRequest(
                day=day,
                rows=entry.request.rows,
                cause=entry.request.cause,
                file=stream.store.url(keys.request(day)),
                advice=where_to_answer(stream, day),
                command=f"fdesl ask {stream.name} --day {day} --out labels.csv",
            )
    return None


def where_to_answer(stream: Stream, day: date) -> str:
    place = (
        f"in {stream.labels.location.show(day)}"
        if stream.labels
        else "where the setting `labels`, once set, says"
    )
    return f"Fill in the column `label` for as many rows as you can, and put the file {place}"
