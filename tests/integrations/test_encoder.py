"""A `documents` stream with a real multilingual encoder, which is fetched from the hub."""

import codecs
import json
import sys
from itertools import product

import polars as pl
import pytest

from fdesl_tasks.errors import ConfigError, DayFailedError
from tests.support.site import day

pytestmark = [pytest.mark.integrations, pytest.mark.xdist_group("encoder")]

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
OPENINGS = {
    "en": ["I like", "We talked about", "She wrote about", "Nobody mentioned", "They miss", "He describes"],
    "de": [
        "Ich mag",
        "Wir sprachen über",
        "Sie schrieb über",
        "Niemand erwähnte",
        "Sie vermissen",
        "Er beschreibt",
    ],
}
TOPICS = {
    "food": {
        "en": ["bread", "cheese", "the soup", "apples", "the cake", "potatoes", "the sausage", "noodles"],
        "de": ["Brot", "Käse", "die Suppe", "Äpfel", "den Kuchen", "Kartoffeln", "die Wurst", "Nudeln"],
    },
    "weather": {
        "en": ["rain", "snow", "the storm", "clouds", "the fog", "sunshine", "the wind", "thunder"],
        "de": ["Regen", "Schnee", "den Sturm", "Wolken", "den Nebel", "Sonnenschein", "den Wind", "Donner"],
    },
}


def land(site, number, *languages):
    """`xx` is German in a cipher, which no encoder knows."""
    records = []
    for language, (label, words) in product(languages, TOPICS.items()):
        source = "de" if language == "xx" else language
        for place, parts in enumerate(product(OPENINGS[source], words[source])):
            text = codecs.encode(" ".join(parts), "rot13") if language == "xx" else " ".join(parts)
            records.append(
                {"id": f"{number}-{label}-{place}", "language": language, "text": text, "label": label}
            )
    table = pl.DataFrame(records)
    site.write(number, table.drop("label").write_ndjson(), "texts.jsonl")
    site.truth[number] = table.select("id", "label").unique(maintain_order=True)


@pytest.fixture
def english(site):
    site.configure(kind="documents", encoder=ENCODER)
    land(site, 1, "en"), land(site, 2, "en")
    site.label(1)
    site.run(1, 2)
    return site


def test_labels_in_english_score_german_with_no_overlap_and_no_text_is_stored(english, fdesl):
    land(english, 3, "de")
    assert english.run(3).verdict == "stable"
    assert english.accuracy(3) > 0.9
    assert english.card()["encoder"]["name"] == ENCODER
    assert len(english.card()["encoder"]["revision"]) == 40
    assert all(name.startswith("embedding:") for name in english.scores(3, "rows").columns[2:])
    assert not any(b"Kartoffeln" in data for data in english.snapshot("").values())

    live, out = english.folder / "store/site/live.json", english.folder / "scores.csv"
    code, said = fdesl("score", live, english.folder / f"landing/{day(3)}", "--day", day(3), "--out", out)
    assert code == 0, said
    assert pl.read_csv(out)["prediction"].to_list() == english.scores(3)["prediction"].to_list()


def test_a_language_that_the_encoder_does_not_know_is_learnt_from_an_overlap(english):
    land(english, 3, "en", "xx"), land(english, 4, "xx")
    assert [english.run(3).verdict, english.run(4).verdict] == ["evolving", "evolved"]
    assert english.accuracy(4) > 0.9


def test_without_an_overlap_such_a_language_gets_no_scores_rather_than_wrong_ones(english):
    land(english, 3, "xx")
    with pytest.raises(DayFailedError, match="land labels"):
        english.run(3)
    assert english.scores(3) is None


def test_a_name_that_is_no_folder_and_no_model_is_refused(site):
    site.configure(kind="documents", encoder="models/of/mine")
    land(site, 1, "en")
    with pytest.raises(ConfigError, match="neither a folder"):
        site.run(1)


def test_without_the_extra_its_install_command_is_named(site, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    site.configure(kind="documents", encoder=ENCODER)
    site.write(1, json.dumps({"id": "a", "language": "en", "text": "Some words"}), "texts.jsonl")
    with pytest.raises(ConfigError, match=r"pip install 'fdesl\[encoder\]'"):
        site.run(1)
