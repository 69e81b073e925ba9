import json
import subprocess
import sys

import polars as pl
import pytest

from tests.support.site import OLD, day

CONSUMER = """
import json, sys
import numpy as np, onnxruntime, pyarrow.parquet as pq

model = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
about = model.get_modelmeta().custom_metadata_map
rows = pq.ParquetFile(sys.argv[2]).read()
features = np.stack([rows[name].to_numpy() for name in json.loads(about["feature_names"])], axis=1)
[label] = model.run(["label"], {"features": features.astype(np.float32)})
print(json.dumps([json.loads(about["classes"])[index] for index in label]))
assert json.loads(about["row_recipe"])["kind"] == "table"
assert not {"torch", "fdesl_tasks"} & set(sys.modules)
"""


def test_a_range_goes_on_past_a_failed_day_and_fails_at_the_end(site, fdesl):
    site.land(1, labelled=True)
    site.write(2, "id,time,a1\n")
    site.land(4)
    code, output = fdesl("run", "site", "--from", day(1), "--to", day(4))
    assert code == 1
    assert f"error: {day(2)} is rejected." in output
    assert "4 days: 2 done, 1 without data, 1 failed." in output

    found = json.loads(fdesl("status", "site", "--json")[1])
    assert found["live_model"] == site.live
    assert [
        (each["day"], each["verdict"], each["trained"], each["model_version"]) for each in found["days"]
    ] == [
        (str(day(1)), "stable", None, None),
        (str(day(2)), "rejected", None, None),
        (str(day(3)), "no_data", None, None),
        (str(day(4)), "stable", "supervised", site.live),
    ]
    assert f"fdesl run site --day {day(2)}" in fdesl("status", "site")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run sight --day 2026-03-01", "has no stream 'sight'. It has: site."),
        ("run site --day 01/03/2026", "is not a day such as"),
        ("run site --from 2026-03-02 --to 2026-03-01", "after its end"),
        ("run site --day 2999-01-01", "the day has not ended"),
        ("status site --config absent.yaml", "There is no settings file"),
        ("rollback site", "no live model yet"),
        ("rescore site --day 2026-03-01", "has no stored rows"),
    ],
)
def test_a_mistake_gets_a_message(fdesl, arguments, message):
    code, output = fdesl(*arguments.split())
    assert code != 0
    assert message in " ".join(output.replace("│", " ").split())


def test_names_stay_text_in_the_terminal(site, fdesl):
    site.start()
    site.write(3, site.land(3).with_columns(pl.col("a1").alias("[red]x\x1b[2j")).write_csv())
    output = fdesl("run", "site", "--day", day(3), "--verbose")[1] + fdesl("history", "site")[1]
    assert "\x1b" not in output
    assert "[red]x" in output


def test_the_commands_for_models(site, fdesl):
    first = site.start().model_version
    site.label(2)
    site.land(3)
    second = site.run(3).model_version
    assert fdesl("rollback", "site", "--reason", "Too eager.") == (
        0,
        f"The live model of site is {first}. It is pinned until `fdesl unpin site`.\n",
    )
    assert fdesl("rescore", "site", "--day", day(3))[0] == 0
    assert site.day(3).model_version == first
    assert [
        fdesl(*arguments)[0]
        for arguments in (("unpin", "site"), ("promote", "site", second), ("pin", "site"))
    ] == [0] * 3
    assert (site.live, site.ledger.pinned) == (second, True)
    assert "Too eager." in fdesl("history", "site")[1]
    assert "Would remove 0 objects" in fdesl("prune", "site", "--dry-run")[1]


def test_check_names_what_fails(site, fdesl):
    code, output = fdesl("check")
    assert (code, "FAIL" in output) == (0, False)
    site.configure(input="absent/{day}/")
    code, output = fdesl("check")
    assert code == 1
    assert "FAIL  site input: The folder" in output


@pytest.mark.parametrize(("source", "target"), [("csv", "parquet"), ("parquet", "csv")])
def test_score_needs_only_the_model_and_the_rows(site, fdesl, tmp_path, source, target):
    site.start()
    model, file, out = (
        site.stream.store.url(f"models/{site.live}/model.onnx"),
        tmp_path / f"in.{source}",
        tmp_path / f"out.{target}",
    )
    getattr(site.scores(2, "rows").select(*OLD[::-1], "id", extra=1), f"write_{source}")(file)
    site.config.unlink()
    assert fdesl("score", model, file, "--out", out)[0] == 0
    assert getattr(pl, f"read_{target}")(out)["id", "prediction"].equals(site.scores(2)["id", "prediction"])

    getattr(pl.DataFrame({"id": ["x"], "other": [1]}), f"write_{source}")(file)
    code, output = fdesl("score", model, file, "--out", out)
    assert code == 1
    assert "a1" in output


def test_a_consumer_needs_nothing_of_ours(site):
    site.start()
    url = site.stream.store.url
    files = (
        url(site.read_json("live.json")["model"]),
        url(f"rows/day={day(2)}/{site.manifest(2, 'rows')['files'][0]}"),
    )
    printed = subprocess.run([sys.executable, "-c", CONSUMER, *files], capture_output=True, check=True).stdout
    assert json.loads(printed) == site.scores(2)["prediction"].to_list()


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"airflow", "torch", "great_expectations", "polars"}),
        (["status", "site"], {"airflow", "torch", "great_expectations"}),
        (["pin", "site"], {"airflow", "torch", "great_expectations"}),
        (["rescore", "site", "--day", day(2)], {"airflow", "torch"}),
    ],
)
def test_commands_import_only_what_they_need(site, arguments, unwanted):
    site.start()
    command = [sys.executable, "-X", "importtime", *site.command(*arguments)[:-2]]
    imports = subprocess.run(command, cwd=site.folder, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in loaded
    assert not loaded & unwanted
