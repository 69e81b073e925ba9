"""Makes the user's own ONNX model a version, which is live until a better one exists."""

import hashlib
import logging
from datetime import date

from fdesl_tasks.common.text import abbreviate
from fdesl_tasks.errors import ModelError
from fdesl_tasks.ingest.landing import Listing, SourceFile, fetch
from fdesl_tasks.kinds import Tabular
from fdesl_tasks.model.foreign import ForeignModel, centres, read_foreign
from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.model.wrapping import Interface, wrap
from fdesl_tasks.registry.days import read_profile, read_vocabulary, sample_rows
from fdesl_tasks.registry.entries import StoredRows
from fdesl_tasks.registry.ledger import read_ledger
from fdesl_tasks.registry.transitions import record_initial_model
from fdesl_tasks.registry.versions import Card, Metrics, is_initial, read_card, usable_name
from fdesl_tasks.rows.tables import matrix
from fdesl_tasks.scoring.estimates import estimate_by_answers
from fdesl_tasks.storage import keys
from fdesl_tasks.storage.records import fingerprint
from fdesl_tasks.stream import Stream
from fdesl_tasks.training.initial_inputs import Inputs, match_inputs, offsets_of

log = logging.getLogger(__name__)

_SAMPLE_ROWS = 5000
_COMPARED_FILES = 10
_WRAPPING = 2
"""Rises when the same file would be wrapped to score otherwise, so that streams import theirs anew."""


def take_initial_model(stream: Stream, day: date, rows: StoredRows, path: str) -> tuple[str, ...]:
    """Imports it if the stream has no model, or has only an import of another file, order or wrapping.

    Gives what the user should be told tonight.

    Raises:
        ModelError: If it cannot be used, and there is no other model to score with.
    """
    live = (ledger := read_ledger(stream.store)).live
    if ledger.is_old(day) or (live and (ledger.pinned or not is_initial(live))):
        return ()
    url, data = stream.read_file(path)
    card = read_card(stream.store, live) if live else None
    try:
        if data is None and card is None:
            raise ModelError("does not exist. A relative path starts at the settings file.")
        same = (
            card if card and data is not None and card.training["source"] == _source(stream, data) else None
        )
        if data is not None and not (same and same.training.get("wrapping") == _WRAPPING):
            card = _store_version(stream, day, rows, url, data, same)
            record_initial_model(stream.store, day, card.version, card.cause, replaces=live)
    except ModelError as error:
        problem = f"The initial model {url} {error}"
        if live is None:
            raise ModelError(problem) from error
        log.warning("%s", problem)
        return (f"{problem} {live} stays live.",)
    return (card.cause,) if card and card.day == day else ()


def _source(stream: Stream, data: bytes) -> str:
    settings = stream.settings
    digest = hashlib.sha256(data).hexdigest()
    error = [settings.initial_model_error] if settings.initial_model_error else []
    return fingerprint([digest, settings.initial_model_features, settings.initial_model_classes, *error])


def _store_version(
    stream: Stream, day: date, stored: StoredRows, url: str, data: bytes, earlier: Card | None
) -> Card:
    """The card is written last, so a version exists once it has one.

    An `earlier` import of the same file has settled its columns, and what their readings are like.
    """
    store, kind, settings = stream.store, stream.kind, stream.settings
    model, rows = read_foreign(data), sample_rows(store, day, stored, _SAMPLE_ROWS)
    classes = _classes(model, settings.initial_model_classes)
    if settings.target not in (None, kind_of_target := "class" if classes else "number"):
        raise ModelError(f"predicts a {kind_of_target}, but `target` is {settings.target}.")
    listed = settings.initial_model_features
    inputs = (
        Inputs(list(earlier.features), [])
        if earlier
        else match_inputs(model, listed, kind, rows, lambda: _file_order(stream, day, rows.columns))
    )
    reference = earlier.reference if earlier else read_profile(store, day, stored).only(inputs.features)
    features, recipe = inputs.features, kind.row_recipe(read_vocabulary(store, day, stored))
    offsets = offsets_of(model, features, kind)
    trained_on = {features[place]: usual - offsets[place] for place, usual in centres(model).items()}
    interface = Interface(
        features=features,
        classes=classes,
        categories=[name for name in features if name in kind.categories],
        offsets=offsets,
        row_recipe=recipe,
        usual=trained_on | {name: mean for name, (_, mean, _) in reference.features.items()},
        error=settings.initial_model_error,
    )
    onnx, filled = wrap(model, interface, matrix(rows, features))
    estimate, digest = estimate_by_answers(Scorer(onnx, "cpu"), rows), hashlib.sha256(onnx).hexdigest()
    notes = [f"The initial model is {url}.", *inputs.assumptions]
    if filled:
        notes.append(
            f"It is not known to have learnt gaps in {abbreviate(filled)}, so those read as today's median."
        )
    if not (classes or settings.initial_model_error):
        notes.append(f"Its error is unknown, and taken to be {estimate.show()} (see `initial_model_error`).")
    if model.is_mended:
        notes.append("skl2onnx had doubled its two-class linear discriminant's log-odds, which is undone.")
    card = Card(
        version=usable_name(
            store, f"{day}-initial-{fingerprint([digest, _source(stream, data), _WRAPPING])[:8]}"
        ),
        day=day,
        method="initial",
        cause=" ".join(notes),
        parent=None,
        stand_in=None,
        classes=classes,
        features=tuple(features),
        stages={"previous": (), "evolving": (), "current": ()},
        labelled_days=(),
        inputs=(SourceFile(url=url, size=len(data), sha256=hashlib.sha256(data).hexdigest()),),
        settings=settings.model_dump(mode="json", exclude={"alerts", "publish", "mlflow"}),
        seed=settings.training.seed,
        libraries={model.proto.producer_name: model.proto.producer_version},
        device="cpu",
        metrics=Metrics.of(estimate, None, None, difference=0.0),  # `wrap` has held it to the user's graph
        training={
            "method": "initial",
            "source": _source(stream, data),
            "filled": filled,
            "wrapping": _WRAPPING,
        },
        onnx_sha256=digest,
        reference=reference,
    )
    files = keys.ModelFiles(card.version)
    store.create(files.onnx, onnx)
    store.create(files.card, card.encode())
    return card


def _classes(model: ForeignModel, listed: tuple[str, ...]) -> tuple[str, ...]:
    if model.is_regressor and not listed:
        return ()
    if listed and model.classes and len(listed) != len(model.classes):
        raise ModelError(
            f"has the classes {abbreviate(model.classes)}, but `initial_model_classes` lists {len(listed)}."
        )
    if len(classes := listed or model.classes) < 2:
        raise ModelError(
            "names no two classes. If it is a classifier, list them in order under `initial_model_classes`."
        )
    return classes


def _file_order(stream: Stream, day: date, columns: list[str]) -> list[str] | None:
    """None unless the first files all have the day's features, and in one order."""
    if not isinstance(stream.kind, Tabular):
        return None
    files = Listing.of(stream.input, day).files
    with fetch(Listing(stream.input, dict(list(files.items())[:_COMPARED_FILES]))) as fetched:
        written = (stream.kind.column_order(file, day) for file in fetched.files)
        orders = {tuple(name for name in order if name in columns) for order in written if order}
    return list(orders.pop()) if len(orders) == 1 else None
