import gc
import subprocess
import sys

import pytest

from fdesl_tasks.common.packages import large_imports

LOADING = """
import gc
from fdesl_tasks.common.packages import large_imports

with large_imports():
    import decimal
print(gc.isenabled(), any(each is vars(decimal) for each in gc.get_objects()))
"""


def test_what_was_loaded_is_left_out_of_later_collections():
    assert subprocess.check_output([sys.executable, "-c", LOADING], text=True) == "True False\n"


def test_a_block_that_loads_nothing_or_breaks_leaves_the_collector_as_it_was():
    made_before = [[]]
    with pytest.raises(ZeroDivisionError), large_imports():
        raise ZeroDivisionError
    assert gc.isenabled()
    assert any(each is made_before for each in gc.get_objects())
