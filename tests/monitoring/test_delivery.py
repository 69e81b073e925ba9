"""Alerts from the real DAG, through Airflow's notifiers, to servers on loopback."""

import json
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from aiosmtpd.controller import Controller

from fdesl_tasks.orchestration.local import DagRunner
from tests.monitoring.markup import CELL
from tests.support.site import NEW, OLD, Site, day
from tests.support.tools import free_port

pytestmark = [pytest.mark.integrations, pytest.mark.xdist_group("alerts")]


class Inbox:
    def __init__(self):
        self.posts, self.mails = [], []
        inbox = self

        class Hook(BaseHTTPRequestHandler):
            def do_POST(self):
                inbox.posts.append(
                    (self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                )
                self.send_response(200)
                self.end_headers()
                self.wfile.write(b"ok")

        self.web = ThreadingHTTPServer(("127.0.0.1", 0), Hook)
        self.smtp = Controller(self, hostname="127.0.0.1", port=free_port(), server_hostname="localhost")

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.mails.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def at(self, path):
        return [body for posted_to, body in self.posts if posted_to == path]

    @property
    def connections(self):
        url = f"http://127.0.0.1:{self.web.server_port}"
        plain = {"disable_tls": True, "disable_ssl": True, "from_email": "fdesl@example.com"}
        return {
            "HOOK": {"conn_type": "http", "host": f"{url}/hook"},
            "CHAT": {"conn_type": "slackwebhook", "password": f"{url}/slack"},
            "SMTP_DEFAULT": {
                "conn_type": "smtp",
                "host": "127.0.0.1",
                "port": self.smtp.port,
                "extra": plain,
            },
        }


@pytest.fixture(scope="module")
def _airflow(tmp_path_factory):
    folder, inbox = tmp_path_factory.mktemp("alerts"), Inbox()
    threading.Thread(target=inbox.web.serve_forever, daemon=True).start()
    inbox.smtp.start()
    with pytest.MonkeyPatch.context() as patch:
        for name, connection in inbox.connections.items():
            patch.setenv(f"AIRFLOW_CONN_{name}", json.dumps(connection))
        runner = DagRunner(folder / "site" / "fdesl.yaml", folder / "airflow")
    with runner:
        yield folder / "site", inbox, runner
    inbox.smtp.stop()
    inbox.web.shutdown()
    inbox.web.server_close()


@pytest.fixture
def night(_airflow, request):
    """Each test has a store and a landing folder of its own, in the one Airflow."""
    folder, inbox, runner = _airflow
    site, area = Site(folder), f"landing-{request.node.name}"
    (folder / area).mkdir()
    site.configure(
        {"store": f"store-{request.node.name}"}, input=area + "/{day}/", alerts={"webhook": "hook"}
    )
    inbox.posts.clear()
    inbox.mails.clear()

    def run(number, text=None, **options):
        if text is not None:
            site.write(number, text, area=area)
        return runner.run("site", day(number), **options).state

    return SimpleNamespace(site=site, inbox=inbox, run=run, area=area)


def test_three_days_without_data_give_one_alert(night):
    assert [night.run(number) for number in (1, 2, 3)] == ["success"] * 3
    (alert,) = night.inbox.at("/hook")
    assert (alert["stream"], alert["day"], alert["title"]) == (
        "site",
        "2026-03-01",
        "no data by the deadline",
    )
    assert alert["command"] == "fdesl run site --day 2026-03-01"


def test_three_days_with_silent_features_give_one_alert(night):
    site = night.site
    for number, features in enumerate((OLD, OLD), 1):
        site.write(number, site.land(number, features, labelled=number == 1).write_csv(), area=night.area)
    site.run(1, 2)
    states = [night.run(number, site.land(number, OLD[:2]).write_csv()) for number in (3, 4, 5)]
    assert states == ["success"] * 3
    (alert,) = night.inbox.at("/hook")
    assert (alert["title"], alert["live_model"]) == ("the day is degraded", site.live)
    assert "a3, a4" in alert["detail"]


def test_a_rejected_day_reaches_every_destination_with_its_markup_as_text(night):
    night.site.configure(alerts={"webhook": "hook", "slack": "chat", "email": ["on-call@example.com"]})
    name = "<!channel><b>{{ 7 * 7 }}.csv"
    for number in (1, 2):
        night.site.write(number, f"id,time,{NEW[0]}\nx,{CELL},1\n", name, night.area)
        assert night.run(number) == "failed"

    (alert,), (slack,), (mail,) = night.inbox.at("/hook"), night.inbox.at("/slack"), night.inbox.mails
    assert alert["title"] == "the day is rejected"
    assert name in alert["detail"]
    assert "\x1b" not in alert["text"]
    assert slack["blocks"][0]["text"] == {"type": "plain_text", "text": alert["text"], "emoji": False}
    assert "&lt;!channel&gt;" in slack["text"]
    assert (mail["To"], mail["Subject"]) == ("on-call@example.com", alert["text"].splitlines()[0])
    assert "&lt;!channel&gt;&lt;b&gt;{{ 7 * 7 }}.csv" in mail.get_body().get_content()


def test_a_task_that_breaks_every_night_alerts_once_and_again_after_a_good_night(night):
    landing = night.site.folder / night.area
    for number, broken in enumerate((True, True, False, True), 1):
        landing.mkdir(exist_ok=True)
        if broken:
            landing.rmdir()
        assert night.run(number) == ("failed" if broken else "success")
    failures = [alert for alert in night.inbox.at("/hook") if alert["cause"] == "failure"]
    assert [alert["day"] for alert in failures] == ["2026-03-01", "2026-03-04"]
    assert "does not exist" in failures[0]["detail"]
    recorded = night.site.ledger.failures[day(4)]
    assert (recorded.step, recorded.cause) == ("wait_for_files", failures[1]["detail"])


def test_a_store_that_is_out_of_reach_alerts_once(night):
    assert night.run(1, logical_date="2026-04-01T00:00:00Z") == "success"
    night.site.configure({"store": "fdesl.yaml"})  # no folder can be made in a file
    for number in (2, 3):
        assert night.run(number, logical_date=f"2026-04-0{number}T00:00:00Z") == "failed"
    assert [alert["cause"] for alert in night.inbox.at("/hook")] == ["no_data:2026-03-01", "failure"]
