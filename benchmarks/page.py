"""Times the page of a stream with 1,000 days, in Chromium and through a running Airflow.

The stream is simulated: a model every day, and either 620 antennas with three replacements or 50,000
reviewers who come and go. Its store holds no rows, so none can be read. The peers are a stream of 30 days,
and the same page made from each day's own records in place of the digests.
"""

import argparse
import shutil
import socket
import tempfile
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from playwright.sync_api import BrowserContext, sync_playwright

from benchmarks.timing import seconds
from fdesl_tasks import EDMClassifier
from fdesl_tasks.config import load_config
from fdesl_tasks.features.drift import Drift, Profile
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.monitoring.digests import keep_digests
from fdesl_tasks.monitoring.pages import stream_page
from fdesl_tasks.monitoring.rendering import Links
from fdesl_tasks.orchestration.server import LocalAirflow
from fdesl_tasks.registry.days import StoredProfile
from fdesl_tasks.registry.entries import Accepted, Attempt, Counts, Day, Evaluation, Scores, StoredRows
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.registry.versions import Card, Metrics
from fdesl_tasks.storage import Store, keys, records
from fdesl_tasks.stream import Stream

ROWS, TRIES = 10_000, 3
# The browser's own clock, from asking for the page until it first shows and until its last chart is labelled.
STOPWATCH = """() => new Promise((done) => {
  const look = () => {
    const [paint] = performance.getEntriesByName("first-contentful-paint");
    const last = document.querySelector("[data-chart=mix] .axis span");
    if (paint && last) done([paint.startTime / 1000, performance.now() / 1000]);
    else setTimeout(look, 10);
  };
  look();
})"""
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def antennas(number: int) -> list[str]:
    """Every 250 days, 40 of 500 are replaced, with two days of overlap."""
    lives = range(40 * (max(number - 2, 0) // 250), 500 + 40 * (number // 250))
    return [f"reader-{port // 4}:{port % 4 + 1}" for port in lives]


def reviewers(number: int) -> list[str]:
    return [f"reviewer:A{person:013d}" for person in range(48 * number, 48 * number + 2048)]


def real_training() -> dict[str, Any]:
    """The summary of a small fit, so that each card has the size of a real one."""
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=400)
    rows = pd.DataFrame(rng.normal(size=(400, 2)) + 3 * labels[:, None], columns=["old", "new"])
    return EDMClassifier(random_state=0).fit(rows[["old"]][:200], labels[:200], evolving=rows[200:]).summary()


def write_day(store: Store, day: date, number: int, names: list[str], training: dict[str, Any]) -> Day:
    rng, version, run = np.random.default_rng(number), f"{day}-edm-00000000", keys.Run(day, keys.new_id())
    accuracy, counts = rng.normal(0.9, 0.01), rng.integers(500, 1000, len(names)).tolist()
    interval, mix = (accuracy - 0.03, accuracy + 0.03), rng.multinomial(ROWS, [0.25] * 4).tolist()
    features = {name: (count, -60.0, 5.0) for name, count in zip(names, counts, strict=True)}
    records.save(store, run.profile, StoredProfile(rows=ROWS, features=features))
    card = Card(
        version=version,
        day=day,
        method="edm",
        cause="New labels cover the day before.",
        parent=None,
        stand_in=None,
        classes=tuple("ABCD"),
        stages={"previous": tuple(day - timedelta(days=back) for back in range(30, 0, -1))},
        features=tuple(names),
        labelled_days=(),
        inputs=(),
        settings={"kind": "rfid"},
        libraries={},
        onnx_sha256="",
        reference=Profile(rows=ROWS, features=features),
        seed=0,
        device="cpu",
        metrics=Metrics(
            estimated_accuracy=accuracy, interval=interval, overlap_agreement=0.9, onnx_difference=0
        ),
        training=training,
    )
    records.save(store, keys.ModelFiles(version).card, card)
    rows = StoredRows(run=run.id, parts=1, count=ROWS, source=run.id)
    verdict = Verdict.EVOLVING if number > 2 and number % 250 < 2 else Verdict.STABLE
    reasons = ("On 2,500 held-out labels it gets 90.1%, and the live model 90.0%.",)
    return Day(
        verdict=verdict,
        run=run.id,
        counts=Counts(files=1, read=ROWS, accepted=ROWS, rows=ROWS),
        live=version,
        accepted=Accepted(
            run=run.id,
            verdict=verdict,
            rows=rows,
            complete=True,
            state_run=run.id,
            grounds="",
            drift=Drift(size=rng.uniform(0, 0.1), features=tuple(names[:5])),
            attempt=Attempt(
                version=version,
                method="edm",
                outcome="promoted",
                reasons=reasons,
                parent=None,
                current_rows=0,
            ),
        ),
        scores=Scores(
            run=run.id,
            rows=rows,
            version=version,
            device="cpu",
            estimated_accuracy=accuracy,
            interval=interval,
            mix=dict(zip("ABCD", mix, strict=True)),
            blind_rows=0,
            accepted_run=run.id,
        ),
        grade=Evaluation(labelled=ROWS, accuracy=rng.normal(accuracy, 0.01)),
    )


def write_stream(store: Store, days: int, features: Callable[[int], list[str]]) -> None:
    ledger, training, entries = Ledger(), real_training(), {}
    for number in range(days):
        day = date(2023, 1, 1) + timedelta(days=number)
        entries[day] = write_day(store, day, number, features(number), training)
        ledger = ledger.moved("promote", entries[day].live, "New labels cover the day before.", day)
    keep_digests(store, entries)
    store.put(keys.LEDGER, ledger.replace(days=entries).encode())


def opening(browser: BrowserContext, url: str) -> list[float]:
    """The stopwatch's two times, and the processor time of the page's thread, which a busy machine spares."""
    with browser.new_page() as page:
        tools = browser.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        response = page.goto(url, wait_until="commit")
        if response is None or not response.ok:
            raise SystemExit(f"The page was not shown: {page.inner_text('body')}")
        taken = page.evaluate(STOPWATCH)
        spent = {found["name"]: found["value"] for found in tools.send("Performance.getMetrics")["metrics"]}
        return [*taken, spent["TaskDuration"]]


def visits(browser: BrowserContext, url: str) -> dict[str, float]:
    """The first visit finds the browser's cache empty. The later ones give their median."""
    with browser.new_page() as page:
        browser.new_cdp_session(page).send("Network.clearBrowserCache")
    first, *later = (opening(browser, url) for _ in range(TRIES + 1))
    text, charts, spent = np.median(later, axis=0)
    return {"first paint": text, "all charts": charts, "first visit": first[1], "browser CPU": spent}


def time_openings(airflow: LocalAirflow, names: list[str]) -> dict[str, dict[str, float]]:
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        browser = chromium.new_context(viewport={"width": 1400, "height": 900})
        login = {"username": airflow.user, "password": airflow.password}
        token = browser.request.post(f"{airflow.url}/auth/token", data=login).json()["access_token"]
        browser.add_cookies([{"name": "_token", "value": token, "url": airflow.url}])
        browser.request.get(f"{airflow.url}/fdesl/dags/fdesl_{names[0]}/docs/index.html")  # loads the plugin
        return {name: visits(browser, f"{airflow.url}/fdesl/dags/fdesl_{name}") for name in names}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=1000)
    parser.add_argument("--store", help="an s3:// prefix in place of a folder; it is left as it was")
    args = parser.parse_args()
    cases = {"young": (30, antennas), "antennas": (args.days, antennas), "reviewers": (args.days, reviewers)}
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as probe:
        settings, store = Path(folder, "fdesl.yaml"), f"{(args.store or folder).rstrip('/')}/{keys.new_id()}"
        every = {name: {"kind": "rfid", "input": "landing/{day}/"} for name in cases}
        settings.write_text(yaml.safe_dump({"store": store, "streams": every}))
        config, port = load_config(settings), probe.getsockname()[1]
        streams = {name: Stream(config, name) for name in cases}
        for name, (days, features) in cases.items():
            write_stream(streams[name].store, days, features)
        probe.close()
        with LocalAirflow(config, Path(folder, "airflow"), port) as airflow:
            airflow.start()
            taken = time_openings(airflow, list(cases))

        for name, stream in streams.items():
            build = partial(stream_page, stream, Links("", ""))
            taken[name]["server"] = seconds(build, 3)
            stream.store.delete(entry.key for entry in stream.store.list(keys.REPORTS))
            taken[name]["server, no digests"] = seconds(build)
            stream.store.delete(entry.key for entry in stream.store.list())
    print(pd.DataFrame(taken).T.rename(lambda name: f"{name}, {cases[name][0]} days").round(2).to_string())


if __name__ == "__main__":
    main()
