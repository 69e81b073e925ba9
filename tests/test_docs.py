import re
import runpy
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fdesl_tasks.cli import app
from fdesl_tasks.config import load_config
from fdesl_tasks.config.reference import reference
from fdesl_tasks.registry.ledger import read_ledger
from fdesl_tasks.stream import Stream
from tests.packaging.examples import write_examples

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_settings_reference_is_current():
    assert (ROOT / "docs/settings.md").read_text() == reference()


def test_the_readme_lists_every_page_and_the_manual_every_command():
    readme, manual = PAGES[0].read_text(), (ROOT / "docs/commands.md").read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
    names = [command.callback.__name__ for command in app.registered_commands]
    assert [name for name in names if f"`fdesl {name}" not in manual] == []


def test_the_readmes_accuracies_are_those_of_the_benchmarks():
    figures = re.findall(r"(\d+\.\d)%", PAGES[0].read_text())
    benchmarks = (ROOT / "docs/benchmarks.md").read_text()
    assert figures
    assert [figure for figure in figures if f" {figure}" not in benchmarks] == []


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{target.name} has no heading for #{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_tables_render_whole(page):
    for table in re.findall(r"(?:^\|.*\n)+", page.read_text(), re.MULTILINE):
        header, rule, *rows = [re.split(r"(?<!\\)\|", line)[1:-1] for line in table.splitlines()]
        assert all(re.fullmatch(r" :?---:? ", cell) for cell in rule), header
        assert [row for row in [header, *rows] if len(row) != len(rule)] == []


def test_the_tutorial_runs_as_written(tmp_path, monkeypatch, capsys):
    page = (ROOT / "docs/tutorial.md").read_text()
    write_examples(tmp_path, *re.findall(r'title="(.+)"', page))
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FDESL_CONFIG", raising=False)

    for line in "".join(re.findall(r"^```sh\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)).splitlines():
        program, *arguments = shlex.split(line)
        if program == "python":
            runpy.run_path(*arguments)
        else:
            result = CliRunner().invoke(app, arguments, catch_exceptions=False)
            assert (program, result.exit_code) == ("fdesl", 0), result.output

    days = read_ledger(Stream(load_config(), "pumps").store).days
    told = re.findall(r"^\| (\d{4}-\d\d-\d\d) \| `(\w+)`", page, re.MULTILINE)
    assert [(str(day), entry.verdict) for day, entry in days.items()][2:] == told
    assert [entry.scored for entry in days.values()] == [False, True, True, True, True]
    [right] = re.findall(r"(\d+)% of 300 predictions are right", capsys.readouterr().out)
    assert int(right) > 90
    wear = [
        entry.scores.quality.errors
        for entry in list(read_ledger(Stream(load_config(), "wear").store).days.values())[1:]
    ]
    assert wear[-1].unit == "mm"
    assert wear[0].error < wear[-1].error < wear[-1].guessing


def test_the_regressors_example_runs_as_written(tmp_path, capsys):
    write_examples(tmp_path, "recalibrate.py")
    runpy.run_path(str(tmp_path / "recalibrate.py"))
    estimated, true, covered = map(float, re.findall(r"\d+\.\d+", capsys.readouterr().out))
    assert true < 1.5 < estimated < 4
    assert covered > 0.9


def test_the_estimators_example_runs_as_written(tmp_path, monkeypatch, capsys):
    write_examples(tmp_path, "carry.py")
    monkeypatch.chdir(tmp_path)
    runpy.run_path("carry.py")

    estimated, true = map(int, re.findall(r"(\d+)%", capsys.readouterr().out))
    assert true > 90
    assert abs(estimated - true) < 10
    assert (tmp_path / "model.onnx").exists()
