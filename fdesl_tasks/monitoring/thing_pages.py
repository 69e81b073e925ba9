"""The pages about single things: why one got its predictions, and what its label is."""

from datetime import date

from fdesl_tasks.errors import FdeslError, StoreError
from fdesl_tasks.labels.answers import Sheet
from fdesl_tasks.monitoring.drawing import Figure, Scale, Series, plot
from fdesl_tasks.monitoring.rendering import Links, render
from fdesl_tasks.registry.ledger import read_ledger
from fdesl_tasks.scoring.thing_days import ThingDay, UnknownThingError, explain
from fdesl_tasks.stream import Stream


def explanation_page(stream: Stream, links: Links, thing: str, day: date | None) -> str:
    """A search that finds nothing says why, and can be tried again."""
    ledger, found, missing, similar = read_ledger(stream.store), None, None, list[str]()
    try:
        if (day := day or ledger.last_scored) is None:
            missing = "No day has scores yet."
        elif thing:
            found = explain(stream.store, ledger, day, thing)
    except UnknownThingError as error:
        missing, similar = error.fault, [*error.similar]
    except StoreError:
        raise
    except FdeslError as error:
        missing = str(error)
    chart = _predictions(stream, found) if found and found.unit is not None and found.rows[1:] else None
    known = {"found": found, "missing": missing, "similar": similar, "chart": chart}
    return render("explain.html", links, stream=stream, thing=thing, day=day, **known)


def _predictions(stream: Stream, found: ThingDay) -> Figure:
    low, high = [row.low for row in found.rows], [row.high for row in found.rows]
    series = [
        Series("bounds", "interval", "band", high, lows=low),
        Series("prediction", "series-1", "line", [float(row.prediction) for row in found.rows]),
    ]
    times = [f"{row.time.astimezone(stream.settings.zone):%H:%M}" for row in found.rows]
    return plot(times, series, Scale.of([*low, *high], "number"))


def labelling_page(
    sheet: Sheet, links: Links, person: str, *, may_save: bool, fault: str | None = None
) -> str:
    barred = sheet.obstacle or (
        None if may_save else "Your account may not edit this DAG, so it cannot save answers."
    )
    return render("labelling.html", links, sheet=sheet, person=person, barred=barred, fault=fault)
