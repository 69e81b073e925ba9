import pytest

from fdesl_tasks.ingest.formats import decoding


@pytest.fixture(params=[None, 97], ids=["one block", "many blocks"])
def any_blocks(request, monkeypatch):
    """Runs a test twice, the second time with blocks that end inside rows, quotes and characters."""
    if request.param:
        monkeypatch.setattr(decoding, "BLOCK_BYTES", request.param)
