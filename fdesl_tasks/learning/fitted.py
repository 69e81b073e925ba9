"""All that a fitted classifier holds and saves, as typed records. Their fields' names are the stored ones."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, NotRequired, Self, TypedDict

from fdesl_tasks.learning.accuracy import Baseline, ConfidenceCurve
from fdesl_tasks.learning.archive import Archive, pack
from fdesl_tasks.learning.references import ReferenceModels
from fdesl_tasks.learning.saved import Fitted
from fdesl_tasks.model import forward
from fdesl_tasks.model.blueprint import (
    Block,
    Corrector,
    Floats,
    Forest,
    Indices,
    Layer,
    Mixture,
    Network,
    Words,
)
from fdesl_tasks.model.sequences import Persistence


class TeacherSummary(TypedDict):
    """Of the model that `fit_from` carried across."""

    kind: str
    rows: int
    estimated_accuracy: float
    accuracy_interval: list[float]
    missing_classes: list[Any]


class RefinementSummary(TypedDict):
    """What labels have changed. Only a model of format 2 or 3 lacks `distilled`."""

    labels: int
    accuracy_before: float
    accuracy_after: float
    more_would_help: bool
    trust: float
    new_classes: list[Any]
    untouched_classes: list[Any]
    distilled: NotRequired[bool]


class ModelSummary(TypedDict):
    """What `Model.summary` gives, in plain JSON. The entries from `preset` on are EDM's."""

    method: str
    random_state: int | None
    device: str
    classes: list[Any]
    parameters: int
    estimated_accuracy: float
    accuracy_interval: list[float]
    rows: dict[str, int]
    known_words: NotRequired[dict[str, int]]
    refinement: NotRequired[RefinementSummary]
    history: NotRequired[dict[str, float]]
    preset: NotRequired[str]
    recipe: NotRequired[dict[str, Any]]
    columns: NotRequired[dict[str, int]]
    previous_accuracy: NotRequired[float]
    overlap_agreement: NotRequired[float]
    chance_agreement: NotRequired[float]
    survivors_share: NotRequired[float]
    context_share: NotRequired[float]
    trees_share: NotRequired[float]
    strangeness: NotRequired[float]
    teacher: NotRequired[TeacherSummary]
    theory: NotRequired[dict[str, Any]]
    curves: NotRequired[dict[str, list[float]]]


@dataclass(frozen=True)
class OverlapLabels:
    """The old space's class for each overlap row, and the positions of those that training never saw."""

    overlap_codes: Indices
    overlap_held_out: Indices


@dataclass(frozen=True)
class Refinement:
    """What labels have added to a model.

    Attributes:
        audit: The chance that a prediction is right, by its confidence.
        carried_baseline: The model's baseline from before any labels.
        credit: The share of its estimated accuracy that the labels bore out.
        relevance: How much each of the corrector's inputs counts in a distance.
        labelled: The readings and the class codes of a bounded sample of the labelled rows.
    """

    correction: Corrector
    audit: ConfidenceCurve
    carried_baseline: Baseline
    credit: float
    relevance: Floats
    labelled: tuple[Floats, Indices]


@dataclass(frozen=True)
class FittedModel(Fitted):
    """A classifier without its estimator. One of format 1 has no `references`."""

    STORED_NAMES: ClassVar[dict[type, str]] = {
        **{
            record: record.__name__
            for record in (Baseline, Block, Corrector, Forest, Layer, Persistence, Words)
        },
        ConfidenceCurve: "Audit",
        Network: "Expert",
        ReferenceModels: "Judges",
    }

    mixture: Mixture
    feature_names: list[str]
    words: Words | None
    summary: ModelSummary
    baseline: Baseline
    references: ReferenceModels | None
    overlap: OverlapLabels | None = None
    refinement: Refinement | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    persistence: Persistence | None = None

    @property
    def classes(self) -> list[Any]:
        return self.summary["classes"]

    @property
    def carried(self) -> "FittedModel":
        """The model as it was before any labels refined it. Of its summary, only the classes go back."""
        if (refinement := self.refinement) is None:
            return self
        summary = self.summary.copy()
        summary["classes"] = [self.classes[at] for at in refinement.correction.placement.argmax(axis=1)]
        baseline = refinement.carried_baseline
        own = self.mixture, self.feature_names, self.words, summary, baseline, self.references, self.overlap
        return FittedModel(*own, persistence=self.persistence)

    def probabilities(self, readings: Floats) -> Floats:
        """The same for rows as the learners take them, with their words' indicators."""
        return forward.probabilities(self.mixture, readings, self._corrector())

    def to_onnx_bytes(self, row_recipe: Mapping[str, Any] | None = None) -> bytes:
        from fdesl_tasks.model import export  # Reading a model needs no onnx, which is slow to import.

        return export.to_onnx_bytes(
            self.mixture,
            self.own_names,
            self.classes,
            row_recipe,
            self._corrector(),
            self.words,
            self.persistence,
        )

    def to_bytes(self) -> bytes:
        """Gives the blob that `upgrades.read_model` reads."""
        facts = {"summary": self.summary, "parameters": self.parameters, "feature_names": self.feature_names}
        references = self.references and self.references.to_save()
        extras: dict[str, Any] = {"baseline": self.baseline, "judges": references, "words": self.words}
        extras["persistence"] = self.persistence
        for part in filter(None, (self.overlap, self.refinement)):
            extras |= vars(part)
        extras = {name: extra for name, extra in extras.items() if extra is not None}
        return pack(Archive(self.mixture, facts, extras), self.STORED_NAMES)

    @classmethod
    def from_archive(cls, saved: Archive) -> Self:
        """Reverses `to_bytes`, for today's format."""
        facts, extras = saved.facts, saved.extras

        def part(record: type) -> Any:
            names = [one.name for one in fields(record)]
            return record(*(extras[name] for name in names)) if names[0] in extras else None

        return cls(
            mixture=saved.mixture,
            words=extras.get("words"),
            persistence=extras.get("persistence"),
            baseline=extras["baseline"],
            references=extras.get("judges"),
            overlap=part(OverlapLabels),
            refinement=part(Refinement),
            feature_names=facts["feature_names"],
            summary=facts["summary"],
            parameters=facts["parameters"],
        )

    def _corrector(self) -> Corrector | None:
        return None if self.refinement is None else self.refinement.correction
