"""The events that Airflow's own OpenLineage provider sends during real DAG runs."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest

from fdesl_tasks.orchestration.local import DagRunner
from tests.support.site import day

pytestmark = pytest.mark.integrations


class Backend(ThreadingHTTPServer):
    """Keeps the events that it is sent. While `down`, it hangs up on them, or holds them unanswered."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Receiver)
        self.events, self.down, self.released = [], False, threading.Event()

    def completed(self):
        """The tasks that succeeded since the last call, each with its event."""
        events, self.events = self.events, []
        return {e["job"]["name"].partition(".")[2]: e for e in events if e["eventType"] == "COMPLETE"}


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.down:
            if event["job"]["name"].endswith(".score") and event["eventType"] == "START":
                self.server.released.wait()
            return
        self.server.events.append(event)
        self.send_response_only(200)
        self.end_headers()


@pytest.fixture
def backend(monkeypatch):
    with Backend() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name, value in {
            "TYPE": "http",
            "URL": f"http://127.0.0.1:{server.server_port}",
            "RETRY": '{"total": 0}',
        }.items():
            monkeypatch.setenv(f"OPENLINEAGE__TRANSPORT__{name}", value)
        yield server
        server.released.set()
        server.shutdown()


def names(datasets):
    return [(dataset["namespace"], dataset["name"]) for dataset in datasets]


def test_a_night_tells_its_inputs_and_outputs_and_outlives_the_backend(site, backend, s3, tmp_path):
    site.land(1, labelled=True), site.land(2), site.land(3)
    site.move_to(s3)
    site.configure(publish={"delta": "lake"})
    site.run(1)
    raw, store = (
        site.settings["input"].removesuffix("/landing/{day}/"),
        site.top["store"].removesuffix("/fdesl"),
    )
    rows, labels, models, live, scores = (
        (store, f"fdesl/site/{name}") for name in ("rows", "labels", "models", "live.json", "scores")
    )

    with DagRunner(site.config, tmp_path / "airflow") as airflow:
        result = airflow.run("site", day(2)).check()
        events = backend.completed()
        flows = {task: (names(event["inputs"]), names(event["outputs"])) for task, event in events.items()}
        assert flows["ingest"] == ([(raw, "landing")], [rows])
        assert flows["take_labels"] == ([(raw, "labels")], [labels])
        assert flows["train_supervised"] == ([rows, labels], [models])
        assert flows["promote"] == ([models], [live])
        assert flows["score"] == ([rows, live], [scores])
        assert flows["announce_scores"] == ([scores], [("file", str(site.folder / "lake"))])
        assert events["score"]["inputs"][1]["facets"]["version"]["datasetVersion"] == site.live
        assert events["score"]["outputs"][0]["outputFacets"]["outputStatistics"]["rowCount"] == 150
        assert pl.read_delta(result.events["fdesl_site_scores"]["delta"]).height == 150

        backend.down = True
        result = airflow.run("site", day(3)).check()
        assert site.scores(3).height == 150
        assert "Failed to emit OpenLineage" in result.log.read_text()
