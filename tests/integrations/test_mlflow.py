"""A real MLflow server on loopback, read with MLflow's own client."""

import json
import os
import shutil
import signal
import subprocess
import sys
import uuid
from contextlib import suppress
from urllib.request import urlopen

import onnx
import pytest

from fdesl_tasks.model.batch import score_table
from fdesl_tasks.registry.versions import load_scorer
from tests.integrations.outages import dead_server
from tests.support.numbers import land_a_recalibration
from tests.support.site import NEW, OLD, day
from tests.support.tools import free_port, wait_until

pytestmark = [pytest.mark.integrations, pytest.mark.xdist_group("mlflow")]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """`mlflow-skinny` holds the server too, and the other packages of `dev` bring all that it imports."""
    folder, port = tmp_path_factory.mktemp("mlflow"), free_port()
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    command += ["--backend-store-uri=sqlite:///mlflow.db", "--artifacts-destination=artifacts"]
    settings = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(
            command, cwd=folder, env=settings, stdout=log, stderr=log, start_new_session=True
        )

    def answers():
        assert process.poll() is None, (folder / "log").read_text()
        with suppress(OSError), urlopen(f"{url}/health", timeout=5):
            return True

    try:
        wait_until(answers, "MLflow", 240)
        yield url
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Registry:
    def __init__(self, url):
        from mlflow import MlflowClient

        self.client, self.name = MlflowClient(url, url), f"site-{uuid.uuid4().hex[:8]}"
        self.settings = {"tracking_uri": url, "name": self.name}

    @property
    def aliased(self):
        return self.client.get_model_version_by_alias(self.name, "live").tags["fdesl.version"]

    @property
    def versions(self):
        found = self.client.search_model_versions(f"name = '{self.name}'")
        return [each.tags["fdesl.version"] for each in sorted(found, key=lambda each: int(each.version))]

    @property
    def runs(self):
        found = self.client.search_runs([self.client.get_experiment_by_name(self.name).experiment_id])
        return sorted(found, key=lambda run: run.info.run_name)

    @property
    def outcomes(self):
        return [run.data.tags["fdesl.outcome"] for run in self.runs]


@pytest.fixture
def registry(site, server):
    made = Registry(server)
    site.configure(mlflow=made.settings)
    return made


def test_the_aliased_model_gives_the_nights_scores_and_follows_a_rollback(
    site, registry, fdesl, server, monkeypatch, tmp_path
):
    site.land_a_replacement()
    versions = [site.run(*days).model_version for days in ((1, 2), (3,), (4, 4))]
    assert (registry.versions, registry.aliased) == (versions, versions[2])

    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    import mlflow

    model = mlflow.pyfunc.load_model(f"models:/{registry.name}@live")
    names, classes = (model.metadata.metadata[key] for key in ("feature_names", "classes"))
    assert model.metadata.metadata["row_recipe"]["kind"] == "table"
    own = onnx.load_from_string(site.stream.store.read(f"models/{site.live}/model.onnx")).metadata_props
    assert model.metadata.metadata == {entry.key: json.loads(entry.value) for entry in own}
    labels = model.predict({"features": site.scores(4, "rows")[names].to_numpy()})["label"]
    assert [classes[label] for label in labels] == site.scores(4)["prediction"].to_list()

    run, card = registry.runs[2], site.card()
    assert run.data.metrics["estimated_accuracy"] == card["metrics"]["estimated_accuracy"]
    assert (run.data.params["method"], run.data.params["parent"]) == ("edm", versions[1])
    folder = mlflow.artifacts.download_artifacts(run.info.artifact_uri, dst_path=tmp_path / "run")
    assert json.loads((tmp_path / folder / "card.json").read_text()) == card
    assert (tmp_path / folder / "model/model.onnx").read_bytes() == site.stream.store.read(
        f"models/{site.live}/model.onnx"
    )

    assert fdesl("rollback", "site")[0] == 0
    assert (registry.aliased, registry.outcomes) == (versions[1], ["replaced", "live", "withdrawn"])
    assert fdesl("promote", "site", versions[2])[0] == 0
    assert (registry.aliased, registry.versions) == (versions[2], versions)


def test_a_held_candidate_is_registered_without_the_alias(site, registry, fdesl):
    first = site.start().model_version
    fdesl("pin", "site")
    site.land(3, OLD + NEW)
    held = site.run(3).candidate.version
    assert (registry.versions, registry.aliased, registry.outcomes) == (
        [first, held],
        first,
        ["live", "held"],
    )


@pytest.mark.parametrize("hangs", [False, True], ids=["refusing", "hanging"])
def test_an_outage_costs_no_scores_is_said_and_is_caught_up(site, registry, fdesl, monkeypatch, hangs):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    site.land_a_replacement()
    site.run(1, 2)
    with dead_server(hangs) as url:
        site.configure(mlflow=registry.settings | {"tracking_uri": url})
        status, said = fdesl("run", "site", "--day", day(3))
        assert (status, site.scores(3).height) == (0, 150)
        assert "MLflow is behind" in said
        assert [concern.command for concern in site.status.attention] == ["fdesl sync site"]

    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "60")
    site.configure(mlflow=registry.settings)
    site.run(4)
    assert (len(registry.versions), registry.aliased, site.status.attention) == (3, site.live, ())


@pytest.mark.parametrize("call", ["log_batch", "create_model_version", "set_terminated"])
def test_a_sync_that_dies_half_way_is_finished_without_twins(site, registry, fdesl, monkeypatch, call):
    def dies(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(type(registry.client), call, dies)
        with pytest.raises(KeyboardInterrupt):
            site.start()
    assert fdesl("sync", "site")[0] == 0
    assert (registry.versions, registry.aliased) == ([site.live], site.live)
    assert [run.info.status for run in registry.runs] == ["FINISHED"]


def test_a_rollback_during_a_sync_wins(site, registry, fdesl, monkeypatch):
    from fdesl_tasks.registry.controls import rollback

    first = site.start().model_version
    site.land(3, OLD + NEW)
    moves = type(registry.client).set_registered_model_alias

    def late(*arguments):
        if site.live != first:
            rollback(site.stream.store)
        moves(*arguments)

    monkeypatch.setattr(type(registry.client), "set_registered_model_alias", late)
    site.run(3)
    assert (len(registry.versions), registry.aliased) == (2, first)


def test_an_old_store_is_mirrored_whole_and_a_pruned_version_keeps_its_run(stored, registry, fdesl):
    versions = sorted(stored.ledger.versions)
    gone = next(version for version in versions if version != stored.live)
    stored.stream.store.delete([f"models/{gone}/model.onnx"])
    assert fdesl("sync", "site")[0] == 0
    assert [run.info.run_name for run in registry.runs] == versions
    assert (registry.versions, registry.aliased) == ([each for each in versions if each != gone], stored.live)


def test_a_ledger_that_knows_no_model_takes_nothing_away(stored, registry, fdesl):
    assert fdesl("sync", "site")[0] == 0
    before = registry.versions, registry.aliased, registry.outcomes
    shutil.rmtree(stored.folder / "store")
    assert fdesl("sync", "site")[0] == 0
    assert (registry.versions, registry.aliased, registry.outcomes) == before


def test_a_model_of_a_number_is_registered_with_its_errors(site, registry, server, monkeypatch):
    land_a_recalibration(site)
    site.run(1, 2)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    import mlflow

    model = mlflow.pyfunc.load_model(f"models:/{registry.name}@live")
    features = site.scores(2, "rows")[model.metadata.metadata["feature_names"]].to_numpy()
    answers, run = model.predict({"features": features}), registry.runs[0]
    assert set(answers) == {"prediction", "low", "high"}
    alone = score_table(load_scorer(site.stream.store, site.live, "cpu"), site.scores(2, "rows"))
    assert answers["prediction"] == pytest.approx(alone["prediction"].to_numpy(), abs=1e-3)
    assert run.data.metrics["estimated_error"] == site.card()["metrics"]["estimated_error"]["error"]
    assert (run.data.params["unit"], "estimated_accuracy" in run.data.metrics) == ("µg/m³", False)
