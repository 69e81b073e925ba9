"""Fills the templates. Every value is escaped, and a page may load nothing from another host."""

import re
import secrets
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from fdesl_tasks.common.text import abbreviate, counted, printable, quantity, sentence

_FOLDER = Path(__file__).parent
# A command, or the name of a setting, as our messages quote them.
_QUOTED = re.compile(r"`(fdesl [^`\n]*|[a-z_.]+(?:: [^`\n]+)?)`")


@dataclass(frozen=True)
class Dag:
    """A stream's DAG, as Airflow knows it just now."""

    airflow: str
    """The path below which Airflow is served."""
    id: str
    paused: bool = False
    running: frozenset[date] = frozenset()

    @property
    def url(self) -> str:
        return f"{self.airflow}/dags/{self.id}"


@dataclass(frozen=True)
class Links:
    """Where Airflow serves a stream's pages. A page in a file has none."""

    overview: str
    stream: str
    dag: Dag | None = None

    @property
    def running(self) -> frozenset[date]:
        return self.dag.running if self.dag else frozenset()

    @property
    def search(self) -> str:
        return f"{self.stream}/explain"

    def request(self, day: date) -> str:
        return f"{self.stream}/requests/{day}"

    @property
    def docs(self) -> str:
        return f"{self.stream}/docs/index.html"

    def day(self, day: date) -> str:
        return f"{self.stream}/days/{day}"

    def validation(self, day: date) -> str:
        return f"{self.day(day)}/validation"


def render(template: str, links: Links | None = None, **values: object) -> str:
    """A page has the path of its `airflow` if that serves it."""
    dag = links.dag if links else None
    values = {"airflow": dag.airflow if dag else None, "dag": dag, **values}
    return _environment().get_template(template).render(values, links=links, nonce=secrets.token_urlsafe())


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_FOLDER / "templates"),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        counted=counted,
        abbreviate=abbreviate,
        sentence=sentence,
        prose=_prose,
        percent=_percent,
        ends=_ends,
        duration=lambda seconds: timedelta(seconds=round(seconds)),
        number=_number,
        quantity=quantity,
        shown=lambda quality: quality.show(digits=1),
    )
    environment.globals.update(static=_static)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def _shown(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup) and not value.isprintable():
        return "\n".join(map(printable, value.split("\n")))
    return "" if value is None else value


def _prose(text: str) -> Markup:
    """A message, with what it quotes in backticks set as code. All else in it stays text."""
    parts = _QUOTED.split(str(_shown(text)))
    return Markup().join(
        Markup("<code>{}</code>").format(part) if place % 2 else escape(part)
        for place, part in enumerate(parts)
    )


def _ends(interval: tuple[float, float] | None) -> str:
    return f"{100 * interval[0]:.0f} to {100 * interval[1]:.0f}" if interval else ""


@cache
def _static(name: str) -> Markup:
    return Markup((_FOLDER / "static" / name).read_text("utf-8"))


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def _number(number: float | None) -> str:
    return "" if number is None else f"{number:,}" if isinstance(number, int) else f"{number:.3f}"
