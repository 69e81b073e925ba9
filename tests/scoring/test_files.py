"""Raw files through `fdesl score` get the night's scores, to the last bit."""

import json
import logging

import numpy as np
import onnx
import polars as pl
import pytest

import fdesl_tasks
from fdesl_tasks.errors import FdeslError
from tests.support.site import CLASSES, OLD, day, sensed

pytestmark = pytest.mark.xdist_group("score")


def land_rfid(site, number):
    """Two readers, known only by their folders. Each tag is read twice a window, and once after midnight."""
    site.configure(
        kind="rfid", window_seconds=70, timezone="Europe/Madrid", columns={"id": "Code"}, rssi_scale=0.1
    )
    rows, site.truth[number] = sensed(number, OLD, rows=60)
    rows = rows.with_columns(pl.col("time").str.replace("T08:59:00Z", "T23:10:00Z"))
    for reader, ports in {"east": {"a1": "1", "a2": "2"}, "west": {"a3": "1", "a4": "2"}}.items():
        reads = rows.rename(ports | {"id": "Code"}).unpivot(
            ["1", "2"], index=["Code", "time"], variable_name="antenna"
        )
        later = reads.with_columns(pl.col("time").str.replace(":00Z", ":03Z"), pl.col("value") + 0.5)
        both = pl.concat([reads, later]).with_columns(rssi=(pl.col("value") * 10 - 600).round()).drop("value")
        site.write(number, both.write_csv(), f"{reader}/reads.csv")


def land_table(site, number):
    """One reading to a line, and on the second day a sensor under its other name."""
    site.configure(aliases={"lux": "a1"}, no_reading=[-200], decimal="comma", columns={"id": "Machine"})
    rows, site.truth[number] = sensed(number, OLD, rows=60)
    rows = rows.with_columns(a2=pl.when(pl.int_range(60) % 9 > 0).then("a2").otherwise(-200))
    rows = rows.rename({"id": "Machine", "a1": "a1" if number == 1 else "Lux"})
    lines = rows.unpivot(index=["Machine", "time"], variable_name="sensor")
    site.write(number, lines.write_csv(separator=";", decimal_comma=True))
    return rows


def land_documents(site, number):
    site.configure(kind="documents")
    rng, truth = np.random.default_rng(number), np.arange(120) % 3
    texts = [" ".join(f"word{n}" for n in rng.integers(10 * k, 10 * k + 20 + number, 12)) for k in truth]
    ids = [f"{number}-{row}" for row in range(120)]
    site.truth[number] = pl.DataFrame({"id": ids, "label": np.array(CLASSES)[truth]})
    site.write(
        number, pl.DataFrame({"id": ids, "language": "en", "text": texts}).write_ndjson(), "texts.jsonl"
    )


def land_reviews(site, number):
    site.configure(kind="reviews", window_days=2)
    rng, products = np.random.default_rng(number), np.repeat(np.arange(40), 3)
    site.truth[number] = pl.DataFrame({"id": [f"P{n}" for n in range(40)], "label": ["low", "high"] * 20})
    reviews = {
        "asin": [f"P{n}" for n in products],
        "reviewerID": [f"R{n}" for _ in range(40) for n in rng.choice(12, 3, replace=False)],
        "overall": 1 + 2 * (products % 2) + rng.integers(3, size=120),
        "time": f"{day(number)}T12:00:00Z",
    }
    site.write(number, pl.DataFrame(reviews).write_csv())


def two_nights(site, land):
    landed = [land(site, number) for number in (1, 2)]
    site.label(1)
    site.run(1, 2)
    site.config.unlink()
    return site.folder / f"store/site/models/{site.live}/model.onnx", landed[1]


@pytest.mark.parametrize("land", [land_rfid, land_table, land_documents, land_reviews])
def test_raw_files_get_the_nights_scores(site, fdesl, tmp_path, land):
    model, _ = two_nights(site, land)
    night, out = site.scores(2).drop("model_version"), tmp_path / "scores.parquet"
    code, output = fdesl("score", model, site.folder / "landing", "--day", day(2), "--out", out)
    assert (code, output) == (0, f"Scored {night.height} rows on cpu, into {out}.\n")
    assert pl.read_parquet(out).equals(night)

    code, output = fdesl("score", model, site.folder / f"landing/{day(2)}", "--out", out)
    needs_earlier_days = land is land_reviews
    assert pl.read_parquet(out).equals(night) != needs_earlier_days
    assert (f"Add the files from {day(1)} on" in output) == needs_earlier_days


def test_a_wide_file_is_read_by_the_streams_settings_and_keeps_its_order(site, caplog):
    model, rows = two_nights(site, land_table)
    night, file = site.scores(2), site.folder / "wide.csv"
    text = rows.reverse().write_csv(separator=";", decimal_comma=True)
    file.write_text(text)
    found = fdesl_tasks.score_files(site.folder / "store/site/live.json", file)
    assert found[["id", "p_west"]].values.tolist() == [
        list(row) for row in night["id", "p_west"].reverse().rows()
    ]

    file.write_text(text + f"x;{day(2)};1;1;1;1;1\n")
    with pytest.raises(FdeslError, match="line 62"):
        fdesl_tasks.score_files(model, file)
    with caplog.at_level(logging.WARNING):
        assert fdesl_tasks.score_files(model, file, raw=True)["id"].tolist() == night["id"].to_list()
    assert "1 line could not be read, such as wide.csv, line 62" in caplog.text


def test_a_model_of_the_first_release_reads_raw_files(stored):
    found = fdesl_tasks.score_files(
        stored.folder / "store/site/live.json",
        stored.write(9, sensed(9, ["b1", "a1"])[0].drop("time").write_csv()),
        raw=True,
    )
    assert (len(found), str(found["time"][0].date())) == (150, str(day(9)))
    undated = stored.folder.joinpath(f"landing/{day(9)}/rows.csv").rename(stored.folder / "rows.csv")
    again = fdesl_tasks.score_files(stored.folder / "store/site/live.json", undated, raw=True)
    assert again.equals(found.drop(columns="time"))


def test_the_model_the_files_and_the_scores_may_be_in_buckets(site, fdesl, s3, monkeypatch):
    two_nights(site, land_rfid)
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.url)
    s3.upload(site.folder, bucket := s3.bucket())
    live, folder = f"{bucket}/store/site/live.json", f"{bucket}/landing/{day(2)}"
    for files in [folder], [f"{folder}/{reader}/reads.csv" for reader in ("west", "east")]:
        assert fdesl("score", live, *files, "--out", f"{bucket}/out/scores.parquet")[0] == 0
        written = s3.client.get_object(Bucket=bucket.removeprefix("s3://"), Key="out/scores.parquet")[
            "Body"
        ].read()
        assert pl.read_parquet(written).equals(site.scores(2).drop("model_version"))
    assert "no such file" in fdesl("score", live, folder[:-1], "--out", "scores.csv")[1]


def test_what_cannot_be_scored_gets_its_cause(site, fdesl, tmp_path):
    model, _ = two_nights(site, land_rfid)
    reads, out = site.folder / f"landing/{day(2)}/east/reads.csv", tmp_path / "scores.csv"

    def refusal(*arguments, model=model):
        code, output = fdesl("score", model, *arguments, "--out", out)
        assert (code != 0, out.exists()) == (True, False)
        return output

    assert "There are no rows in" in refusal(reads, "--day", day(5))
    assert "does not exist" in refusal("absent.csv")
    (other := tmp_path / "other.csv").write_text("id,weight\nx,1\n")
    assert "It was read as a raw rfid file" in refusal(other)
    other.write_text(reads.read_text())
    assert "has none of the model's features: east:1" in refusal(other)
    other.write_text(reads.read_text().replace("Z,1,", "Z,1,x"))
    assert "120 of 240 lines cannot be read" in refusal(other)

    graph = onnx.load(model)
    onnx.helper.set_model_props(
        graph, {p.key: p.value for p in graph.metadata_props} | {"row_recipe": json.dumps({})}
    )
    onnx.save(graph, bare := tmp_path / "bare.onnx")
    assert "is not from a stream" in refusal(reads.parent, model=bare)
