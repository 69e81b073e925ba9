"""Running the demo again replaces the demo, and nothing else."""

import pytest

from fdesl_tasks.demo import project
from fdesl_tasks.errors import FdeslError


def test_what_someone_has_put_beside_the_demo_stays(tmp_path):
    project.create(tmp_path)
    own, old = tmp_path / "mine/readings.csv", tmp_path / "store/warehouse/ledger.json"
    for file in own, old:
        file.parent.mkdir(parents=True)
        file.write_text("text")
    project.create(tmp_path)
    assert (own.exists(), old.exists()) == (True, False)

    settings = tmp_path / "fdesl.yaml"
    settings.write_text(text := settings.read_text() + "  mine: {kind: table, input: 'mine/{day}/'}\n")
    with pytest.raises(FdeslError, match="streams of your own, which would be lost: mine"):
        project.create(tmp_path)
    assert settings.read_text() == text
