"""Data Docs, as Great Expectations' own renderer words them, in blocks of plain text.

Its HTML view writes cell values unescaped and loads scripts from other hosts, so pages are not made with it.
"""

from dataclasses import dataclass
from string import Template
from typing import Any

from great_expectations.core.expectation_validation_result import ExpectationSuiteValidationResultSchema
from great_expectations.render.renderer import ValidationResultsPageRenderer

from fdesl_tasks.common.text import abbreviate
from fdesl_tasks.validation import expectations  # noqa: F401  (registers the custom types)

_MARKS = {"✅": "passed", "❌": "failed", "❗": "error"}
_MOST_CHARACTERS = 5000


@dataclass(frozen=True)
class Element:
    kind: str
    """`text`, `heading`, `strong`, `code`, `mark`, `group`, `fold` or `table`."""
    text: str = ""
    parts: tuple["Element", ...] = ()
    """What a group or a fold holds, or a table's column names."""
    rows: tuple[tuple["Element", ...], ...] = ()


@dataclass(frozen=True)
class Document:
    suite: str
    success: bool
    sections: tuple[Element, ...]
    """The results for the table and for each column, then the overview."""


def document(result: dict[str, Any]) -> Document:
    """From a suite's stored result."""
    loaded = ExpectationSuiteValidationResultSchema().load(result)
    loaded.meta.setdefault("run_id", loaded.suite_name)
    for found in loaded.results:  # the renderer shows an observed value, and none of its details
        if isinstance(observed := found.result.get("observed_value"), float):
            found.result["observed_value"] = float(f"{observed:.4g}")
        if features := found.result.get("details", {}).get("features"):
            found.result["observed_value"] = f"{found.result['observed_value']}: {abbreviate(features, 20)}"
    overview, *sections = ValidationResultsPageRenderer().render(loaded).to_json_dict()["sections"]
    elements = [_element(section["content_blocks"]) for section in sections]
    statistics = Element("fold", "Statistics", (_element(overview["content_blocks"][1:]),))
    return Document(loaded.suite_name, bool(loaded.success), (*elements, statistics))


def _element(content: Any) -> Element:
    if isinstance(content, list):
        return Element("group", parts=tuple(map(_element, content)))
    if not isinstance(content, dict) or "content_block_type" not in content:
        return Element("text", "" if content is None else str(content)[:_MOST_CHARACTERS])
    match kind := content["content_block_type"]:
        case "string_template":
            return _sentence(content[kind])
        case "header":
            return Element("heading", _element(content[kind]).text)
        case "collapse":
            return Element(
                "fold", _element(content.get("collapse_toggle_link")).text, (_element(content[kind]),)
            )
        case "table":
            rows = tuple(tuple(map(_element, row)) for row in content[kind])
            return Element("table", parts=tuple(map(_element, content.get("header_row") or ())), rows=rows)
        case "graph":
            return Element("text")
        case _:
            return _element(content.get(kind))


def _sentence(template: dict[str, Any]) -> Element:
    params = template.get("params") or {}
    if mark := _MARKS.get(params.get("markdown_status_icon", "")):
        return Element("mark", mark)
    text = Template(template.get("template") or "").safe_substitute(params).strip()[:_MOST_CHARACTERS]
    return Element(template["tag"] if template.get("tag") in {"strong", "code"} else "text", text)
