"""The steps of a night, in order. The DAG and `fdesl run` are both built from this table.

It names its functions and imports none, since parsing a DAG must not pay for them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal

from fdesl_tasks.common.packages import large_imports


@dataclass(frozen=True)
class Step:
    function: str
    """`MODULE.NAME` in this package. It takes the stream, and the values that it `reads` by their names."""
    does: str
    reads: tuple[str, ...]
    writes: tuple[str, ...] = ()
    when: Literal["always", "rows", "candidate"] = "rows"
    """`rows`: something has landed. `candidate`: a model is planned, and its making has not ended.

    The scores do not depend on a step for the candidate, so the night outlives its failure.
    """
    queue: Literal["default", "training", "scoring"] = "default"
    fallback: "Step | None" = None
    """What is tried on the default queue if it fails."""

    @property
    def name(self) -> str:
        return self.function.partition(".")[2]

    def load(self) -> Callable[..., Any]:
        with large_imports():
            module = import_module(f"{__package__}.{self.function.partition('.')[0]}")
        return getattr(module, self.name)  # type: ignore[no-any-return]


_READ = ("run", "batch", "intake")
_DETECTED = ("run", "history", "detection")
_PLANNED = (*_DETECTED, "plan")
_DECIDED = (*_READ, "validation", "detection", "plan", "decision", "approval")
_TRAINED = ("plan", "decision")
_ON_CPU = Step("candidate.train_on_cpu", "Trains on the CPU if the day cannot wait.", _PLANNED, _TRAINED)

# fmt: off
NIGHT = (
    Step("ingest.ingest", "Reads the day's files into rows.", ("day", "force"), ("run", "batch"), "always"),
    Step("validate.validate", "Checks the rows with Great Expectations.", ("run", "batch"), ("validation",)),
    Step("labels.take_labels", "Reads the label files that have landed.", ("run",), ("intake",)),
    Step("detect.detect", "Compares the day's features with the known ones.", _READ, ("detection",)),
    Step("candidate.plan", "Chooses what to train, or keeps the live model.", _DETECTED, ("plan",)),
    Step("candidate.train", "Trains the candidate.", _PLANNED, _TRAINED, "candidate", "training", _ON_CPU),
    Step("candidate.export", "Writes its ONNX file and card.", _PLANNED, (), "candidate", "scoring"),
    Step("candidate.gate", "Holds it to the live model.", _PLANNED, ("decision",), "candidate", "scoring"),
    Step("promote.promote", "Records the day, and makes a candidate that passed live.", _DECIDED),
    Step("score.score", "Scores the rows, and publishes them.", ("day", "sharded_as"), queue="scoring"),
    Step("report.report", "Asks for labels, looks for late files, and sums up.", ("day",), when="always"),
)
# fmt: on

STEPS = {step.name: step for step in NIGHT}
