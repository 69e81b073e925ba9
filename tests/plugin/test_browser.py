import pytest

from tests.monitoring.browsing import CHARTS, marks_in, visit
from tests.monitoring.markup import FEATURE, LABEL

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
