"""Turns a candidate's weights into a version: one ONNX file, checked in onnxruntime, and its card."""

from dataclasses import replace

from fdesl_tasks.imports import large_imports
from fdesl_tasks.registry.cards import find_card
from fdesl_tasks.registry.days import read_vocabulary
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.recipes import corrections
from fdesl_tasks.registry.results import Detection, IngestResult, LabelIntake, Plan
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream
from fdesl_tasks.training.evidence import GateRows

_CHECKED_ROWS = 5000


def export(
    stream: Stream, run: keys.Run, batch: IngestResult, intake: LabelIntake, detection: Detection, plan: Plan
) -> None:
    """The card is written last, so a version exists once it has one."""
    with large_imports():  # most nights export nothing, and need no torch
        from fdesl_tasks.training import learner
        from fdesl_tasks.training.cards import make_card

    store, files = stream.store, keys.ModelFiles(plan.version)
    if find_card(store, plan.version) and store.get(files.onnx):  # a pruned version keeps only its card
        return
    history = History.of(store, run.day, batch, intake, detection.faults)
    corrected = corrections(stream, detection.faults)
    recipe = stream.kind.row_recipe(read_vocabulary(store, run.day, batch.rows)) | corrected
    rows = history.sample(run.day, _CHECKED_ROWS)
    model = learner.export(
        store.read(files.weights), recipe, rows, GateRows.load(store, run).held_out, stream.scoring_device
    )
    store.create(files.onnx, model.onnx)
    model = replace(model, onnx=store.read(files.onnx))  # a racing run may have written it first
    card = make_card(history, run.day, plan, detection.parent, model, stream.settings)
    store.create(files.card, card.replace(encoder=recipe.get("encoder"), corrections=corrected).encode())
