"""`fdesl status`, `fdesl history` and `fdesl report`."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fdesl_tasks.cli.common import (
    VERDICT_STYLES,
    ConfigFile,
    StreamName,
    cell,
    open_stream,
    percent,
    say,
    show,
    table,
)
from fdesl_tasks.common.text import quantity
from fdesl_tasks.errors import FdeslError

if TYPE_CHECKING:
    from fdesl_tasks.monitoring.status import DayStatus
    from fdesl_tasks.stream import Stream

_SEVERITY_STYLES = {"good": "bold green", "late": "bold yellow", "bad": "bold red"}


def status(
    name: StreamName,
    as_json: Annotated[bool, typer.Option("--json", help="Print every day, as JSON.")] = False,
    days: Annotated[int, typer.Option(min=1, help="How many of the latest days with data to show.")] = 14,
    config: ConfigFile = None,
) -> None:
    """Show a stream's live model, its days, and what needs attention."""
    from fdesl_tasks.monitoring.health import health
    from fdesl_tasks.monitoring.status import night_status, nights
    from fdesl_tasks.monitoring.status import status as status_of
    from fdesl_tasks.monitoring.summaries import last_change, rescore_offer
    from fdesl_tasks.registry.ledger import read_ledger
    from fdesl_tasks.training.switch_off import read_forecast

    stream = open_stream(name, config)
    ledger = read_ledger(stream.store)
    forecast = read_forecast(stream, ledger)
    found = status_of(stream, ledger, forecast)
    if as_json:
        typer.echo(found.model_dump_json(indent=2, ensure_ascii=True))
        return
    every = [night_status(ledger, day) for day in nights(ledger)]
    if not every:
        say(f"{name} has not run yet. Start with `fdesl run {name} --day DAY`.")
        return
    pinned = ", pinned" if found.pinned else ""
    say(f"{name}: the live model is {found.live_model or 'still to come'}{pinned}.", "bold")
    _show_days([day for day in every if day.word != "no_data" or day is every[-1]][-days:])
    if offer := rescore_offer(stream, ledger):
        say("")
        say(offer[0], "yellow")
        say(f"  To replace them: {offer[1]}")
    if not stream.kind.turns_over and (change := last_change(stream.store, ledger)):
        say("")
        say(change.headline, "bold blue")
        for reason in change.reasons:
            say(f"  {reason}")
    if forecast:
        say("")
        say(f"Can the old hardware be switched off yet? {forecast.answer}", "bold cyan")
        for reason in forecast.reasons:
            say(f"  {reason}")
        if forecast.command:
            say(f"  Next: {forecast.command}")
    if "sensor_fault" not in every[-1].flags:  # else they are under what needs attention
        for fault in every[-1].sensor_faults:
            say("")
            say(f"{fault.finding} {fault.remedy}", "cyan")
    if found.request:
        say("")
        say(found.request.headline, "bold cyan")
        for reason in (*found.request.reasons, f"For a copy here: {found.request.command}"):
            say(f"  {reason}")
    now = health(stream, ledger)
    say("")
    say(now.headline, _SEVERITY_STYLES[now.severity])
    for concern in now.attention:
        say(
            f"! {f'{concern.day}: ' if concern.day else ''}{concern.problem}",
            "red" if concern.day in found.failures else "yellow",
        )
        if concern.command:
            say(f"  Next: {concern.command}")


def _show_days(days: "list[DayStatus]") -> None:
    """It fits 80 columns. A column that no day fills is left out."""
    columns = {
        "day": [cell(day.day) for day in days],
        "verdict": [cell(day.word, VERDICT_STYLES.get(day.word, "")) for day in days],
        ">rows": [cell(f"{day.counts.rows:,}") for day in days],
        "trained": [cell(_training(day)) for day in days],
        "model of": [cell(day.model_version and day.model_version[: len(str(day.day))]) for day in days],
        ">estimate": [cell(percent(day.estimated_accuracy) or _amount(day.estimated_error)) for day in days],
        ">accuracy": [cell(percent(day.accuracy)) for day in days],
        ">error": [cell(_amount(day.error)) for day in days],
        ">bias": [cell(_amount(day.bias, signed=True)) for day in days],
        ">guessing": [cell(_amount(day.guessing_error)) for day in days],
        "notes": [cell(_notes(day), "yellow") for day in days],
    }
    filled = {name: cells for name, cells in columns.items() if any(text.plain for text in cells)}
    listed = table(*filled)
    listed.padding = (0, 1, 0, 0)
    for row in zip(*filled.values(), strict=True):
        listed.add_row(*row)
    show(listed)
    if (unit := next((day.unit for day in reversed(days) if day.unit is not None), None)) is not None:
        say(
            f"Estimate, error and guessing are mean absolute errors, in {unit or 'the unit of labels'}.",
            "dim",
        )


def _amount(number: float | None, *, signed: bool = False) -> str:
    return "" if number is None else quantity(number, signed=signed)


def _training(day: "DayStatus") -> str | None:
    if day.candidate and day.candidate.outcome != "promoted":
        return f"{day.trained} ({day.candidate.outcome})"
    return day.trained


def _notes(day: "DayStatus") -> str:
    quarantined = [f"{day.counts.quarantined:,} quarantined"] if day.counts.quarantined else []
    return ", ".join([*(flag for flag in day.flags if flag != day.verdict), *quarantined])


def history(name: StreamName, config: ConfigFile = None) -> None:
    """List which version was live when and why, and the candidates that never were."""
    from fdesl_tasks.registry.ledger import read_ledger

    ledger = read_ledger(open_stream(name, config).store)
    listed = table("at (UTC)", "day", "action", "version", "why")
    for move in ledger.history:
        listed.add_row(
            f"{move.at:%Y-%m-%d %H:%M}", cell(move.day), move.action, cell(move.version), cell(move.reason)
        )
    for day, entry in sorted(ledger.accepted().items()):
        if (attempt := entry.attempt) and attempt.outcome != "promoted":
            listed.add_row(
                "", cell(day), attempt.outcome, attempt.version, cell(" ".join(attempt.reasons)), style="dim"
            )
    show(listed)


def report(
    name: StreamName,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: STREAM.html here.")] = None,
    config: ConfigFile = None,
) -> None:
    """Write a stream's page as one HTML file that needs no network."""
    say(f"Wrote {write_report(open_stream(name, config), out or Path(f'{name}.html'))}.")


def write_report(stream: "Stream", file: Path, now: datetime | None = None) -> Path:
    from fdesl_tasks.monitoring.pages import stream_page

    return write_page(stream_page(stream, now=now), file)


def write_page(page: str, file: Path) -> Path:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(page, "utf-8")
    except OSError as error:
        raise FdeslError(f"Cannot write {file}: {error.strerror}. Name another file with --out.") from None
    return file
