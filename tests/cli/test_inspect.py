import pytest
import typer
from typer.testing import CliRunner

from fdesl_tasks.cli.inspect import inspect
from fdesl_tasks.errors import ConfigError, InputError
from tests.ingest.landing import RFID_HEADER, SAMPLES

app = typer.Typer()
app.command()(inspect)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "in.csv"


@pytest.mark.parametrize(
    "sample", sorted(p for p in SAMPLES.glob("*/*") if p.stem != "expected"), ids=lambda p: p.name
)
def test_every_sample_gives_its_expected_observations(sample):
    result = run(sample, "--kind", sample.parent.name, "--csv")
    expected = (sample.parent / "expected.csv").read_text()
    assert result.stdout == (expected.replace("dock-a", "zebra-iot") if "zebra" in sample.name else expected)
    assert result.stderr == ""


def test_the_report_shows_what_was_assumed_and_what_is_rejected(file):
    file.write_text(RFID_HEADER + "2026-03-01 15:00,[red]a,1,-50,AB\n2026-03-01 15:00,a,1,\x1b[2Jloud,AB\n")
    report = run(file, "--kind", "rfid", "--timezone", "Europe/Madrid").stdout
    for part in (
        "tag reads",
        "dBm",
        "Europe/Madrid",
        "1 accepted, 1 rejected",
        "AB,2026-03-01T14:00:00.000Z,[red]a:1",
    ):
        assert part in report
    assert "Rejected line 3: rssi is not a number: \\x1b[2Jloud" in report


def test_flags_settle_what_is_ambiguous(file):
    file.write_text("code;time;a;b\nx;03/04/2026;1.234;-1\n")
    with pytest.raises(InputError, match="`date_order`"):
        run(file, "--kind", "table", "--column", "id=code")
    flags = [
        "--column",
        "id=code",
        "--date-order",
        "day-first",
        "--decimal",
        "comma",
        "--set",
        "no_reading=-1",
    ]
    assert run(file, "--kind", "table", "--csv", *flags).stdout.splitlines()[1:] == [
        "x,2026-04-03T00:00:00.000Z,a,1234.0"
    ]


def test_label_files(file):
    file.write_text("id,zone\nab,dock\n")
    result = run(file, "--kind", "rfid", "--labels", "--column", "label=zone", "--csv")
    assert result.stdout == "id,label,start,end\nAB,dock,,\n"


def test_mistakes_are_errors(file):
    with pytest.raises(InputError, match="no such file"):
        run(file, "--kind", "rfid")
    with pytest.raises(ConfigError, match="timezone: 'Mars' is not a time zone"):
        run(file, "--kind", "rfid", "--timezone", "Mars")
    file.write_text(RFID_HEADER + "1772373600,a,1,-50,AB\n")
    with pytest.raises(InputError, match=r"every row was rejected.*time is outside"):
        run(file, "--kind", "rfid", "--day", "2026-05-01")


def test_the_partitions_above_a_file_count(tmp_path):
    (folder := tmp_path / "id=pump").mkdir()
    (folder / "a.csv").write_text("time,flow\n2026-03-01T08:00:00Z,2\n")
    assert run(folder / "a.csv", "--kind", "table", "--csv").stdout.endswith(
        "pump,2026-03-01T08:00:00.000Z,flow,2.0\n"
    )
