"""Charts by keyboard and by finger, and text that can be read in both themes."""

import pytest

from fdesl_tasks.monitoring.pages import stream_page
from tests.monitoring.browsing import PHONE, visit

pytestmark = [pytest.mark.integrations, pytest.mark.xdist_group("reports")]

TONES = "live withdrawn overestimated evolving evolved promoted waiting declined sensor_fault saw_labels"
# By WCAG, of each badge's text against its tint on a card.
CONTRASTS = """(tones) => tones.map((tone) => {
  const badge = Object.assign(document.createElement("span"), { className: `badge ${tone}` });
  document.querySelector("section").append(badge);
  const pen = document.createElement("canvas").getContext("2d");
  const light = (...colours) => {
    for (const colour of colours) Object.assign(pen, { fillStyle: colour }).fillRect(0, 0, 1, 1);
    const parts = [...pen.getImageData(0, 0, 1, 1).data];
    const [r, g, b] = parts.map((part) => ((part / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const [own, card] = [badge, badge.parentNode].map((one) => getComputedStyle(one));
  const [text, tint] = [light(own.color), light(card.backgroundColor, own.backgroundColor)];
  return Math.max(text / tint, tint / text);
})"""


@pytest.fixture(scope="module")
def _phone():
    with visit(**PHONE) as seen:
        yield seen


@pytest.fixture
def page(_phone, marked, tmp_path):
    (file := tmp_path / "page.html").write_text(stream_page(marked.stream))
    _phone.page.goto(file.as_uri())
    yield _phone.page
    assert _phone.errors == []


def test_the_keyboard_reaches_reads_and_zooms_a_chart(page):
    chart = page.locator("[data-chart=timeline]")

    def press(*names):
        for name in names:
            page.keyboard.press(name)
        return chart.locator(".tip:visible").inner_text()

    assert press("Tab").startswith("2026-03-04")
    assert press("ArrowLeft").startswith("2026-03-02")
    assert press("ArrowDown") != press("ArrowUp")
    press("Home", "+", "+")
    assert chart.locator("svg").get_attribute("viewBox") == "0 0 1 100"
    assert press("End").startswith("2026-03-04")
    assert chart.locator("svg").get_attribute("viewBox") == "2 0 1 100"
    page.keyboard.press("Tab")
    assert "estimated: " in page.locator(".tip:visible").inner_text()


@pytest.mark.parametrize("share", [0.05, 0.55, 0.95])
def test_the_first_tap_shows_the_values_on_the_screen(page, share):
    for name in "timeline", "accuracy", "mix":
        plot = page.locator(f"[data-chart={name}] .plot")
        plot.tap(position={"x": share * plot.bounding_box()["width"], "y": 30})
        box = page.locator(".tip:visible").bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= 390


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_every_badge_has_enough_contrast(page, theme):
    page.emulate_media(color_scheme=theme)
    assert min(page.evaluate(CONTRASTS, TONES.split())) >= 4.5
