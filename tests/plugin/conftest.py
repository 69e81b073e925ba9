import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import httpx
import pytest
import yaml

from fdesl_tasks.labels.requests import publish_request
from tests.monitoring.markup import marked_site
from tests.support.site import day
from tests.support.tools import free_port, wait_until

SETTINGS = """\
[core]
auth_manager = tests.plugin.per_dag.PerDagAuthManager
simple_auth_manager_users = admin:admin,reader:viewer,neighbour:viewer,nobody:
[scheduler]
use_job_schedule = False
[metrics]
statsd_on = True
statsd_host = 127.0.0.1
statsd_port = {statsd}
statsd_prefix = airflow
metrics_allow_list = fdesl
"""


class Up:
    """`fdesl up`, with the streams `site`, `other` and `yard`, and a StatsD port for its metrics."""

    def __init__(self, folder, site=None):
        self.site, self.process = site or marked_site(folder / "site"), None
        if site is None:
            publish_request(self.site.stream, day(4), "command", 5)
        self.yard = self.site.copy(folder / "yard")
        self.yard.name = "yard"
        (self.yard.folder / "store/site").rename(self.site.folder / "store/yard")
        own = {name: f"{self.yard.folder}/{self.site.settings[name]}" for name in ("input", "labels")}
        self.yard.configure({"store": str(self.site.folder / "store")}, **own)
        streams = {"site": self.site.settings, "other": self.site.settings, "yard": self.yard.settings}
        self.site.config.write_text(yaml.safe_dump({**self.site.top, "streams": streams}))
        self.statsd = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.statsd.bind(("127.0.0.1", 0))
        self.statsd.setblocking(False)
        self.home, self.output = self.site.folder / "airflow", folder / "output"
        self.home.mkdir()
        (self.home / "airflow.cfg").write_text(SETTINGS.format(statsd=self.statsd.getsockname()[1]))
        (self.home / "passwords.json").write_text(
            json.dumps(dict.fromkeys(("reader", "neighbour", "nobody"), "word"))
        )

    def start(self):
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
        with self.output.open("w") as output:
            command = self.site.command("up", "--port", free_port())
            self.process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        wait_until(lambda: "Ctrl-C" in self.said or self.process.poll() is not None, "Airflow", 300)
        assert self.process.poll() is None, self.said
        self.url = re.search(r"Address: +(http://127.0.0.1:\d+)", self.said)[1]
        self.passwords = json.loads((self.home / "passwords.json").read_text())
        self.passwords["admin"] = re.search(r"Password: (\S+)", self.said)[1]

    @property
    def said(self):
        return self.output.read_text()

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.wait()

    def client(self, user=None):
        client = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        if user:
            answer = client.post("/auth/token", json={"username": user, "password": self.passwords[user]})
            client.headers["Authorization"] = f"Bearer {answer.raise_for_status().json()['access_token']}"
        return client

    def sign_in(self, page, user="admin"):
        token = self.client(user).headers["Authorization"].removeprefix("Bearer ")
        page.context.add_cookies([{"name": "_token", "value": token, "url": self.url}])


@pytest.fixture(scope="package")
def _up(tmp_path_factory):
    up = Up(tmp_path_factory.mktemp("up"))
    yield up
    if up.running:
        up.stop()
    up.statsd.close()


@pytest.fixture
def airflow(_up):
    if not _up.running:
        _up.start()
    return _up
