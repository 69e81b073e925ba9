import re

import pytest
from playwright.sync_api import expect

from fdesl_tasks.labels.stored import labels_for
from fdesl_tasks.storage import keys
from tests.monitoring.browsing import CHARTS, PHONE, marks_in, visit
from tests.monitoring.markup import FEATURE, ID, LABEL, land
from tests.support.site import NEW, OLD, day, remember_fits

pytestmark = [pytest.mark.integrations, pytest.mark.xdist_group("airflow-up")]


def test_an_engineer_logs_in_and_finds_the_charts_drawn(airflow):
    with visit() as seen:
        page = seen.page
        page.goto(f"{airflow.url}/auth/login?next={airflow.url}/dags/fdesl_site")
        page.fill("[name=username]", "admin")
        page.fill("[name=password]", airflow.passwords["admin"])
        page.click("[type=submit]")
        page.get_by_role("link", name="Stream", exact=True).click()
        frame = page.frame_locator("iframe")
        assert all(marks_in(frame, chart) for chart in CHARTS)
        assert "switched off yet?" in frame.locator("#forecast").inner_text()
        assert FEATURE[:10] in frame.locator("[data-chart=timeline]").inner_text()
        assert LABEL in frame.locator("[data-chart=mix]").inner_text()
        assert frame.locator("body").evaluate("() => window.hit") is None

        frame.get_by_role("link", name="Data Docs").click()
        frame.get_by_role("link", name="2026-03-02").first.click()
        assert "<marquee>tag</marquee>" in frame.locator(".suite").first.inner_text()

        page.get_by_role("link", name="Streams").click()
        assert "evolving" in frame.locator("[data-stream=site]").inner_text()

        assert seen.errors == []
        ours = [request.url for request in seen.requests if request.frame != page.main_frame]
        assert f"{airflow.url}/fdesl/dags/fdesl_site" in ours
        assert [url for url in ours if not url.startswith(f"{airflow.url}/fdesl/")] == []

        page.context.clear_cookies()
        page.goto(shared := f"{airflow.url}/fdesl/dags/fdesl_site/days/2026-03-04")
        page.fill("[name=username]", "admin")
        page.fill("[name=password]", airflow.passwords["admin"])
        page.click("[type=submit]")
        assert "switched off yet?" in page.locator("#forecast").inner_text()
        assert page.url == shared


def test_a_request_is_answered_on_a_phone_and_the_next_run_takes_it_in(airflow):
    yard = airflow.yard
    with visit(**PHONE) as seen:
        airflow.sign_in(page := seen.page)
        page.goto(f"{airflow.url}/dags/fdesl_yard/plugin/fdesl-stream")
        page.wait_for_url("**/plugin/fdesl/fdesl/dags/fdesl_yard")
        assert page.locator("iframe").bounding_box()["x"] < 90

        page.goto(f"{airflow.url}/fdesl/dags/fdesl_yard")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download the CSV").tap()
        assert download.value.path().read_bytes() == yard.stream.store.read(keys.request(day(4)))
        page.get_by_role("link", name="Label them here").tap()

        def tap(name, then):
            thing = page.inner_text(".thing")
            page.get_by_role("button", name=name, exact=True).tap()
            expect(page.locator("#progress p")).to_have_text(then, timeout=90_000)
            return thing

        first = tap(LABEL, "1 of 5 answered")
        tap("Skip", "1 of 5 answered, 1 skipped by you")
        third = tap("west", "2 of 5 answered, 1 skipped by you")
        tap("Undo", "1 of 5 answered, 1 skipped by you")
        page.reload()
        assert tap("south", "2 of 5 answered, 1 skipped by you") == third
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert min(one.bounding_box()["height"] for one in page.locator("button:visible").all()) >= 44

        airflow.sign_in(page, "reader")
        page.reload()
        assert "cannot save" in page.inner_text("#fault")
        assert all(button.is_disabled() for button in page.locator("button").all())
        assert seen.errors == []

    land(yard, 5, OLD + NEW)
    with pytest.MonkeyPatch.context() as patch:
        remember_fits(patch)
        yard.run(5)
    taken = labels_for(yard.stream.store, yard.ledger, day(4))
    assert dict(taken["id", "label"].rows()) == {first: LABEL, third: "south"}
    assert yard.stream.store.read(keys.answers(day(4))).count(b",admin,") == 2


def test_an_engineer_searches_and_gets_around_in_airflows_dark_theme(airflow):
    with visit(color_scheme="light") as seen:
        airflow.sign_in(page := seen.page)
        page.add_init_script("localStorage.setItem('theme', 'dark')")
        page.goto(f"{airflow.url}/dags/fdesl_site/plugin/fdesl-stream")
        frame = page.frame_locator("iframe")
        expect(frame.locator("body")).to_have_css("background-color", "rgb(13, 19, 32)", timeout=90_000)

        frame.get_by_role("searchbox").fill("marquee")
        frame.get_by_role("button", name="Explain").click()
        frame.get_by_role("link", name=ID).click()
        assert re.search(r"[ab]\d \(\+\d+\)", frame.locator("#rows [data-label='Decided by']").inner_text())

        frame.get_by_role("link", name="The stream's page").click()
        frame.get_by_role("link", name="All streams").click()
        page.wait_for_url("**/plugin/fdesl/**")  # no longer under the header of site's DAG
        frame.get_by_role("link", name="other", exact=True).click()
        frame.locator("#health").wait_for()
        page.get_by_role("link", name="Streams").click()
        frame.get_by_role("link", name="other", exact=True).click()
        frame.locator("nav").get_by_role("link", name="Its DAG").click()
        page.get_by_role("link", name="Stream", exact=True).wait_for()
        assert (page.url, seen.errors) == (f"{airflow.url}/dags/fdesl_other", [])
