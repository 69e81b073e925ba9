from datetime import date

import pytest

from fdesl_tasks.config import load_config
from fdesl_tasks.config.base import DayLocation
from fdesl_tasks.errors import ConfigError
from fdesl_tasks.stream import Stream

PLAIN = "# Almacén\nstore: store\nstreams:\n  dock:\n    kind: rfid\n    input: landing/{day}/\n"
MAINTAINED = PLAIN + "    maintenance: [{feature: north:3, %s}]\n"


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "fdesl.yaml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "fdesl.yaml")

    return load


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_any_editor_gives_the_same_settings(load, encoding, newline):
    assert load(PLAIN.replace("\n", newline), encoding) == load(PLAIN)


def test_keywords_may_be_in_any_letter_case_and_other_text_keeps_its_own(load):
    typed = PLAIN.replace("rfid", "RFID") + "    decimal: Comma\n    training: {device: CUDA, queue: GPU}\n"
    stream = load(typed).stream("dock")
    assert (stream.kind, stream.decimal) == ("rfid", "comma")
    assert (stream.training.device, stream.training.queue) == ("cuda", "GPU")


def test_pasted_spaces_are_spaces(load):
    assert load(PLAIN.replace(" ", "\xa0")) == load(PLAIN)


def test_relative_paths_start_at_the_file(load, tmp_path):
    stream = Stream(load(PLAIN), "dock")
    assert stream.store.url() == str(tmp_path / "store" / "dock")
    assert stream.input.store.url() == str(tmp_path / "landing")


def test_the_file_is_found_by_argument_then_variable_then_folder(tmp_path, monkeypatch):
    for name in ("fdesl", "variable", "argument"):
        (tmp_path / f"{name}.yaml").write_text(PLAIN.replace("store: store", f"store: {name}"))
    monkeypatch.chdir(tmp_path)
    assert load_config().store == "fdesl"
    monkeypatch.setenv("FDESL_CONFIG", "variable.yaml")
    assert load_config().store == "variable"
    assert load_config("argument.yaml").store == "argument"
    with pytest.raises(ConfigError, match="--config or FDESL_CONFIG"):
        load_config("absent.yaml")


@pytest.mark.parametrize("name", ["007", "on", "1e3", "2026"])
def test_a_streams_name_is_text(load, name):
    assert list(load(PLAIN.replace("dock", name)).streams) == [name]


def test_an_id_keeps_its_leading_zeros(load):
    config = load(MAINTAINED % "since: 2026-03-09, state: broken, ids: [007, 010, 12, 12:30]")
    assert config.stream("dock").maintenance[0].ids == ("007", "010", "12", "12:30")


def test_the_nearest_device_wins(load):
    stream = Stream(load("device: cuda\n" + PLAIN + "    scoring: {device: cpu}\n"), "dock")
    assert (stream.training_device, stream.scoring_device) == ("cuda", "cpu")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN + "    timezon: UTC\n", "streams.dock.timezon: unknown key. Did you mean 'timezone'?"),
        (PLAIN + "    training: {queu: a}\n", "Did you mean 'queue'?"),
        (PLAIN + "    preset: paper\n", "Did you mean 'preset' under 'training'?"),
        (PLAIN + "    timezone: Madrid\n", "'Madrid' is not a time zone"),
        (PLAIN + "    kind: table\n", "line 7: 'kind' comes twice"),
        (PLAIN + "\tlabels: x\n", "Indent with spaces"),
        (PLAIN + "    gate:\n", "streams.dock.gate: needs keys of its own"),
        (PLAIN.replace("rfid", "radio"), "'radio' is not a kind; use one of rfid, reviews, table, documents"),
        (PLAIN + "    window_second: 5\n", "dock.window_second: unknown key. Did you mean 'window_seconds'?"),
        (PLAIN + "    window_seconds: 0\n", "streams.dock.window_seconds: Input should be greater"),
        (PLAIN.replace("{day}", "today"), "must hold {day}"),
        (PLAIN.replace("{day}", "{day:%m/%d}"), "a place of its own"),
        (PLAIN.replace("{day}/", "{day:%Y/%m/%-d}"), "a place of its own"),
        (PLAIN.replace("dock", "a/b"), "cannot name a DAG"),
        (PLAIN.replace("store: store\n", ""), "store: this key is needed"),
        (PLAIN + "    schedule: {start: 01/03/2026}\n", "write the day as 2026-03-01"),
        (PLAIN + "    folder_timezone: Mars\n", "'Mars' is not a time zone"),
        (
            PLAIN + "    scoring: {kubernetes: {tolerations: [{key: a, value: b, operator: Exists}]}}",
            "operator Equal",
        ),
        (
            MAINTAINED % "since: 2026-03-09",
            "either `state: broken` or `replaced`, or a `scale` or an `offset`",
        ),
        (MAINTAINED % "since: 2026-03-09, state: broken, scale: 2", "either `state: broken`"),
        (MAINTAINED % "since: 2026-03-09, scale: 0", "leaves no reading"),
        (MAINTAINED % "since: 2026-03-09, scale: .nan", "finite"),
        (MAINTAINED % "since: 20260309, state: broken", "write it as 2026-03-09"),
        (MAINTAINED % "since: 09/03/2026, state: broken", "write the day as 2026-03-01"),
        (MAINTAINED % "since: 2026-03-09, until: 2026-03-09, offset: 1", "later than `since`"),
        ("", "must hold the keys"),
    ],
)
def test_a_fault_is_named_with_its_remedy(load, text, message):
    with pytest.raises(ConfigError) as error:
        load(text)
    assert message in str(error.value)
    assert "fdesl.yaml" in str(error.value)


@pytest.mark.parametrize(
    ("template", "root", "prefix"),
    [
        ("s3://raw/dock/{day}/", "s3://raw/dock/", "2026-03-01/"),
        ("s3://raw/{day:%Y/%m/%d}/dock/", "s3://raw/", "2026/03/01/dock/"),
        ("in/reads-{day:%Y%m%d}.csv", "in/", "reads-20260301.csv"),
        ("{day}/", "./", "2026-03-01/"),
    ],
)
def test_a_location_splits_at_the_day(template, root, prefix):
    location = DayLocation.parse(template)
    assert (location.root, location.prefix(date(2026, 3, 1))) == (root, prefix)


def test_the_settings_of_a_kind_are_fingerprinted_flat_and_without_defaults(load):
    stream = load(PLAIN + "    window_seconds: 5\n    rssi_scale: 1\n    max_terms: 9\n").stream("dock")
    assert stream.reading == {"kind": "rfid", "window_seconds": 5, "max_terms": 9}
    assert type(stream).model_validate(stream.model_dump()) == stream
    assert load(PLAIN).stream("dock").reading == {"kind": "rfid"}
