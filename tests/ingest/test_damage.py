"""Random tables in random dialects, with some lines damaged: no line is lost or misread."""

import random

import pytest

from fdesl_tasks.errors import InputError
from tests.ingest.landing import at, read

NOTES = ["fine", "two words", 'a 12" tray', 'say "yes", twice', "one; two|three", "first\nsecond", "", "Süd"]
DAMAGES = ["opens a quote", "closes a quote", "loses a field", "gains a field", "runs together", "is noise"]


def field(text, dialect):
    mark, escape = dialect["mark"], dialect["escape"]
    if not escape:
        return text.replace(mark, " ").replace("\n", " ")
    if dialect["quote all"] or any(character in text for character in (mark, '"', "\n")):
        return '"' + text.replace('"', escape + '"') + '"'
    return text


def damaged(cells, damage, rng):
    at, cells = rng.randrange(len(cells)), dict(cells)
    name = list(cells)[at]
    match damage:
        case "opens a quote":
            cells[name] = '"' + cells[name].strip('"')
        case "closes a quote":
            cells[name] = cells[name].strip('"') + '"'
        case "loses a field":
            del cells[name]
        case "gains a field":
            cells["more"] = "9"
        case "runs together":
            cells["a"] = "1.5-2.5"
        case "is noise":
            cells = {"all": "connection reset"}
    return cells


def written(rng):
    """The file, each row's readings by its id, and the ids of the damaged rows by their lines."""
    dialect = {
        "mark": rng.choice(",;\t|"),
        "escape": rng.choice(['"', '"', "\\", None]),
        "quote all": rng.random() < 0.3,
    }
    point = rng.choice(".," if dialect["mark"] != "," else ".")
    names, truth, spoiled = ["id", "time", "note", "a", "b"], {}, {}
    text = rng.choice(["", "Export of March\n\n"])
    for number in range(rng.randint(8, 30)):
        if not number or rng.random() < 0.05:
            rng.shuffle(names)
            text += dialect["mark"].join(field(name, dialect) for name in names) + "\n"
        damage = rng.choice(DAMAGES) if number > 2 and rng.random() < 0.15 else None
        row = {
            "id": f"r{number}",
            "time": f"{at(8, number):%FT%TZ}",
            "note": "plain" if damage else rng.choice(NOTES),
        }
        truth[row["id"]] = {name: rng.randint(-99, 99) + 0.5 for name in "ab"}
        row |= {name: str(value).replace(".", point) for name, value in truth[row["id"]].items()}
        cells = {name: field(row[name], dialect) for name in names}
        if damage:
            spoiled[text.count("\n") + 1], cells = row["id"], damaged(cells, damage, rng)
        text += dialect["mark"].join(cells.values()) + "\n"
    content = text.replace("\n", rng.choice(["\n", "\r\n"]))
    return content.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])), truth, spoiled


def check(seed):
    """Whether the file was read. It may be refused only for a cause at a damaged line."""
    content, truth, spoiled = written(random.Random(seed))
    try:
        batch = read("table", content, ignore_columns=["note"])
    except InputError as error:
        assert any(f"line {line}: a quote is never closed" in str(error) for line in spoiled), seed  # noqa: PT017
        return False
    found = {}
    for name, feature, value in batch.observations.select("id", "feature", "value").rows():
        found.setdefault(name.removesuffix('"'), {})[feature] = value
    lost = {spoiled[line] for line in batch.quarantine["line"] if line in spoiled}
    assert batch.read == len(truth), seed
    assert batch.quarantined == len(lost), seed
    assert found == {name: readings for name, readings in truth.items() if name not in lost}, seed
    return True


@pytest.mark.usefixtures("any_blocks")
def test_every_line_is_read_rightly_or_quarantined_or_refused_with_its_cause():
    assert sum(map(check, range(40))) >= 36
