"""Whether a version's files can still be used, and the name under which to make it again if not."""

from datetime import date

from fdesl_tasks.errors import DamagedRecordError, ModelError
from fdesl_tasks.registry.cards import is_initial, read_card, read_onnx
from fdesl_tasks.registry.ledger import Ledger, read_ledger
from fdesl_tasks.storage import Blob, Store, keys
from fdesl_tasks.storage.records import fingerprint


def day_of(version: str) -> date:
    return date.fromisoformat(version[: len(str(date.min))])


def is_swept(ledger: Ledger, version: str) -> bool:
    """Its files may still be there, while a prune is under way or after one was killed."""
    return keys.ModelFiles(version).folder in ledger.swept


def can_score(store: Store, ledger: Ledger, version: str) -> bool:
    try:
        read_onnx(store, read_card(store, version))
    except (ModelError, DamagedRecordError):
        return False
    return not is_swept(ledger, version)


def is_whole(store: Store, ledger: Ledger, version: str) -> bool:
    """It can score, and has the weights that estimates and refinements read."""
    if not can_score(store, ledger, version):
        return False
    files = keys.ModelFiles(version)
    weights = [files.weights, *([files.carried] if "-refine-" in version else [])]
    return is_initial(version) or all(_is_sound(store.get(key)) for key in weights)


def _is_sound(weights: Blob | None) -> bool:
    from fdesl_tasks.learning.archive import checked_arrays  # pages need no learning

    try:
        return bool(weights and checked_arrays(weights.data))
    except ModelError:
        return False


def usable_name(store: Store, version: str) -> str:
    """The name itself, unless a version of that name was pruned or has lost files.

    A version never changes, so it is then made under the next name of a series that all runs agree on.
    """
    ledger = read_ledger(store)

    def is_spent(name: str) -> bool:
        was_made = store.get(keys.ModelFiles(name).card) is not None
        return is_swept(ledger, name) or (was_made and not is_whole(store, ledger, name))

    # A refinement may end as a model of its labels alone.
    while any(map(is_spent, {version, version.replace("-refine-", "-supervised-")})):
        version = f"{version.rpartition('-')[0]}-{fingerprint(version)[:8]}"
    return version
