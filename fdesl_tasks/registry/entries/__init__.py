"""The ledger's entries: for days, labels, models and failures."""

from fdesl_tasks.registry.entries.days import (
    Accepted,
    Alternative,
    Counts,
    Day,
    Evaluation,
    LabelRequest,
    RequestCause,
    Revision,
    RowGroup,
    Scores,
    StoredRows,
    Unscored,
)
from fdesl_tasks.registry.entries.failures import Failure, MirrorFailure, Process
from fdesl_tasks.registry.entries.labels import DELETED, DERIVED, EXPIRED, LabelCheck, LabelSet, Withdrawal
from fdesl_tasks.registry.entries.models import Approval, Attempt, Method, Move, Waiting

__all__ = [
    "DELETED",
    "DERIVED",
    "EXPIRED",
    "Accepted",
    "Alternative",
    "Approval",
    "Attempt",
    "Counts",
    "Day",
    "Evaluation",
    "Failure",
    "LabelCheck",
    "LabelRequest",
    "LabelSet",
    "Method",
    "MirrorFailure",
    "Move",
    "Process",
    "RequestCause",
    "Revision",
    "RowGroup",
    "Scores",
    "StoredRows",
    "Unscored",
    "Waiting",
    "Withdrawal",
]
