"""`fdesl rehearse`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fdesl_tasks.cli import history_options as reading
from fdesl_tasks.cli.common import ConfigFile, cell, err, open_stream, percent, say, show, table
from fdesl_tasks.cli.progress_bars import showing_progress
from fdesl_tasks.cli.status import write_page
from fdesl_tasks.common import progress
from fdesl_tasks.common.text import abbreviate, quantity
from fdesl_tasks.errors import ConfigError, FdeslError

if TYPE_CHECKING:
    from fdesl_tasks.rehearsal.findings import Rehearsal
    from fdesl_tasks.stream import Stream

_SHOWN_CLASSES = 12


def rehearse(
    source: Annotated[
        str,
        typer.Argument(
            metavar="FILE|STREAM", help="A table of labelled rows, or a stream with stored labels."
        ),
    ],
    label: Annotated[str | None, typer.Option(metavar="COLUMN", help="The file's column of labels.")] = None,
    retire: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="The columns that would go. `dock-1:*` names several."),
    ] = None,
    add: Annotated[
        list[str] | None, typer.Option(metavar="C,D", help="Those that would come, from the overlap on.")
    ] = None,
    before: Annotated[
        int,
        typer.Option(min=1, max=90, metavar="PERCENT", help="The part of the history before the overlap."),
    ] = 40,
    overlap: Annotated[
        int, typer.Option(min=1, max=90, metavar="PERCENT", help="The part with both old and new columns.")
    ] = 15,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="PAGE", help="Also write a page with charts.")] = None,
    config: ConfigFile = None,
    id_column: reading.Id = None,
    time_column: reading.Time = None,
    ignore: reading.Ignore = None,
    category: reading.Category = None,
    timezone: reading.Timezone = None,
    date_order: reading.DateOrder = None,
    time_format: reading.TimeFormat = None,
    decimal: reading.Decimal = None,
    encoding: reading.Encoding = None,
    no_reading: reading.NoReading = None,
    target: reading.Target = None,
) -> None:
    """Try a change of sensors on labelled history, and see whether fdesl would help."""
    if not any(text.strip(", ") for text in (*(retire or ()), *(add or ()))):
        raise typer.BadParameter(
            "name the columns that would go with --retire, or those that would come with --add"
        )
    if before + overlap > 95:
        raise typer.BadParameter("--before and --overlap must leave 5% of the history for after the change")
    if out and out.resolve() == Path(source).resolve():
        raise FdeslError(f"{out} is the input. Give --out another name.")
    with showing_progress():
        with progress.task("reading"):
            from fdesl_tasks.rehearsal.change import cut_history, plan_change
            from fdesl_tasks.rehearsal.history import from_file, from_stream

            if label is None:
                history = from_stream(_stream(source, config))
            else:
                file = reading.read_file(
                    Path(source),
                    label,
                    id_column,
                    time_column,
                    ignore,
                    category,
                    timezone=timezone,
                    date_order=date_order,
                    time_format=time_format,
                    decimal=decimal,
                    encoding=encoding,
                    no_reading=no_reading,
                    target=target,
                )
                history = from_file(Path(source).name, file)
            reading.show_notes(history.notes)
            change = plan_change(history, retire or (), add or ())
            cut = cut_history(history, change, before / 100, overlap / 100)
            from fdesl_tasks.rehearsal import rehearsing  # torch loads only once the question is sound

        found = rehearsing.rehearse(history, change, cut)
    reading.show_notes(found.notes[len(history.notes) :])
    if as_json:
        typer.echo(found.model_dump_json(indent=2, ensure_ascii=True))
    else:
        _show(found)
    if out:
        from fdesl_tasks.rehearsal.page import rehearsal_page

        err.print(cell(f"Wrote {write_page(rehearsal_page(found), out)}."), soft_wrap=True)


def _stream(name: str, config: Path | None) -> "Stream":
    try:
        return open_stream(name, config)
    except ConfigError as error:
        if Path(name).is_file() or Path(name).suffix:
            raise typer.BadParameter("name the file's column of labels with --label") from error
        raise


def _show(found: "Rehearsal") -> None:
    from fdesl_tasks.rehearsal.advice import on_estimate, on_overlap

    for word, names in (("Retire", found.retire), ("Add", found.add), ("Keep", found.kept)):
        if names:
            say(f"{word + ':':<9} {abbreviate(names, 8)}")
    for name, stage in found.stages.items():
        days = f", {stage.first:%F} to {stage.last:%F}" if stage.first else ""
        say(f"{name.capitalize() + ':':<9} {stage.length}{days}", "dim")

    (_show_errors if found.units else _show_classes)(found)
    say("")
    say(f"Overlap:  {on_overlap(found)}")
    say(f"Estimate: {on_estimate(found)}")
    say("")
    say(found.advice, "bold")


def _show_errors(found: "Rehearsal") -> None:
    from fdesl_tasks.rehearsal.grading import NumberFigures

    scenarios = table("", ">error", ">interval", ">bias")
    for scenario, figures in found.scenarios.items():
        assert isinstance(figures, NumberFigures)
        low, high = figures.interval
        scenarios.add_row(
            cell(found.titles[scenario][0]),
            cell(quantity(figures.error, figures.unit)),
            cell(f"{quantity(low)} to {quantity(high)}", "dim"),
            cell(quantity(figures.bias, signed=True)),
            style="bold" if scenario == "carried" else None,
        )
    say("")
    show(scenarios)
    say("The error is the mean absolute one, in the unit of the labels.", "dim")


def _show_classes(found: "Rehearsal") -> None:
    def interval(ends: tuple[float, float]) -> str:
        return f"{100 * ends[0]:.0f} to {100 * ends[1]:.0f}"

    scenarios = table("", ">accuracy", ">interval", ">balanced", ">interval")
    for scenario, figures in found.of_classes.items():
        scenarios.add_row(
            cell(found.titles[scenario][0]),
            percent(figures.accuracy),
            cell(interval(figures.interval), "dim"),
            percent(figures.balanced_accuracy),
            cell(interval(figures.balanced_interval), "dim"),
            style="bold" if scenario == "carried" else None,
        )
    classes = table(
        "recall of", ">share", *(f">{title}" for name, (title, _) in found.titles.items() if name != "guess")
    )
    for name in found.classes[:_SHOWN_CLASSES]:
        each = [
            figures.per_class.get(name)
            for scenario, figures in found.of_classes.items()
            if scenario != "guess"
        ]
        share = found.of_classes["carried"].per_class[name].share
        classes.add_row(cell(name), percent(share), *(percent(one.recall if one else None) for one in each))
    for made in (scenarios, classes):
        say("")
        show(made)
    if len(found.classes) > _SHOWN_CLASSES:
        say(f"These are the commonest of {len(found.classes):,} classes. --json and --out have all.", "dim")
