"""Does to a file's rows what the night does to a day's, by the model's `row_recipe`."""

from datetime import datetime

from fdesl_tasks.errors import InputError
from fdesl_tasks.features.faults import SensorFault
from fdesl_tasks.features.maintenance import of_recipe
from fdesl_tasks.features.repairs import apply_aliases, repair
from fdesl_tasks.serving.runtime import Scorer
from fdesl_tasks.sparse import Rows
from fdesl_tasks.text import printable


def maintenance_of(scorer: Scorer) -> list[SensorFault]:
    """The entries about features that the model reads."""
    return [fault for fault in of_recipe(scorer.row_recipe) if fault.feature in scorer.feature_names]


def corrected(rows: Rows, scorer: Scorer, no_time: datetime | None = None) -> Rows:
    """`no_time` is the time of a row whose file gave none."""
    rows = apply_aliases(rows, scorer.row_recipe.get("aliases", {}))
    faults = [fault for fault in maintenance_of(scorer) if fault.feature in rows.columns]
    for fault in faults:
        about = f"The model's `maintenance` corrects {fault.feature} from {fault.start:%F %R} UTC"
        if "time" not in rows.columns or (no_time and (rows.get_column("time") == no_time).any()):
            raise InputError(printable(f"{about}, and the rows have no times. Give their day with --day."))
        if fault.ids and "id" not in rows.columns:
            raise InputError(printable(f"{about} for some ids, and the rows have no column `id`."))
    return repair(rows, faults)
