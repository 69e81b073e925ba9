"""`fdesl demo` and `fdesl up`."""

import os
import shlex
import signal
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from fdesl_tasks.cli.common import VERDICT_STYLES, ConfigFile, cell, out, say, show, table
from fdesl_tasks.cli.progress_bars import showing_progress
from fdesl_tasks.cli.status import write_report
from fdesl_tasks.common import progress


def demo(
    folder: Annotated[
        Path, typer.Option(help="Where its files go. An earlier demo there is replaced.")
    ] = Path("fdesl-demo"),
) -> None:
    """Run simulated streams through the real DAGs, on SQLite and a local store."""
    say("All of this demo's data is simulated. Its days go through the real Airflow DAGs.", "bold")
    with showing_progress(), progress.task("simulating") as task:
        from fdesl_tasks.demo import project, results
        from fdesl_tasks.orchestration.local import DagRunner
        from fdesl_tasks.stream import Stream

        config, stories = project.create(folder)
        task.description, task.total = "starting Airflow", sum(len(story.days) for story in stories)
        with DagRunner(config.path, folder / "airflow") as runner:
            for story in stories:
                for day in story.days:
                    task.description = f"{story.stream} {day}"
                    runner.run(story.stream, day).check()
                    project.answer_request(config, story, day)
                    task.done += 1
                lines = results.compare(config, story)
                measure = next(line.truth.measure for line in lines if line.truth)
                listed = table(
                    "day", "verdict", "trained", ">estimate", f">{measure}", ">unadapted", ">labels", "notes"
                )
                for line in lines:
                    estimate, truth, unadapted = (
                        found.show(digits=1) if found else ""
                        for found in (line.estimate, line.truth, line.unadapted)
                    )
                    listed.add_row(
                        cell(line.day),
                        cell(line.verdict, VERDICT_STYLES.get(line.verdict, "")),
                        cell(line.trained),
                        estimate,
                        truth or "no model",
                        unadapted,
                        cell(line.labels or None),
                        cell(", ".join(line.notes), "yellow"),
                    )
                say("")
                say(f"{story.stream}: {story.plot}", "bold")
                show(listed)
    say("")
    say("The figures are against the simulation's truth, which the pipeline sees only on days with labels.")
    settings = shlex.quote(str(folder / "fdesl.yaml"))
    say(f"To see it in Airflow: fdesl up --config {settings}")
    say("The reports open in any browser:", "bold")
    for story in stories:
        stream = Stream(config, story.stream)
        morning = stream.settings.end_of(story.days[-1]) + timedelta(hours=8)  # in the simulation's time
        say(f"  {write_report(stream, folder / f'{story.stream}.html', morning).absolute()}")


_DEMO_SETTINGS = Path("fdesl-demo/fdesl.yaml")


def up(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 8080,
    home: Annotated[
        Path | None, typer.Option(help="Airflow's own files. Default: `airflow` beside the settings.")
    ] = None,
    database: Annotated[
        str | None,
        typer.Option(
            metavar="URL", envvar="FDESL_DATABASE", help="PostgreSQL, for backfills. Default: SQLite."
        ),
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Start a local Airflow with your streams or, without settings here, with the demo's."""
    from fdesl_tasks.config import load_config
    from fdesl_tasks.orchestration.server import LocalAirflow

    has_own = config or os.environ.get("FDESL_CONFIG") or Path("fdesl.yaml").exists()
    settings = load_config(_DEMO_SETTINGS if not has_own and _DEMO_SETTINGS.exists() else config)
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    airflow = LocalAirflow(settings, home or settings.path.parent / "airflow", port, database)
    with suppress(KeyboardInterrupt), airflow:
        with out.status("Starting Airflow"):
            airflow.start()
        say(f"Airflow is running with the streams of {settings.path}.")
        say(f"  Address:  {airflow.url}/plugin/fdesl", "bold")
        say(f"  User:     {airflow.user}")
        say(f"  Password: {airflow.password}")
        say(f"  Logs:     {airflow.logs}")
        say("A DAG is paused until you switch it on. Ctrl-C stops everything.")
        airflow.watch()
    say("Airflow has stopped.")
