"""Fills the templates. Every value is escaped, and a page may load nothing from another host."""

import secrets
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from fdesl_tasks.common.text import abbreviate, counted, printable, quantity, sentence

_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Links:
    """Where Airflow serves a stream's pages. A page in a file has none."""

    overview: str
    stream: str

    @property
    def docs(self) -> str:
        return f"{self.stream}/docs/index.html"

    def day(self, day: date) -> str:
        return f"{self.stream}/days/{day}"

    def validation(self, day: date) -> str:
        return f"{self.day(day)}/validation"


def render(template: str, links: Links | None = None, **values: object) -> str:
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
        percent=_percent,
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


@cache
def _static(name: str) -> Markup:
    return Markup((_FOLDER / "static" / name).read_text("utf-8"))


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def _number(number: float | None) -> str:
    return "" if number is None else f"{number:,}" if isinstance(number, int) else f"{number:.3f}"
