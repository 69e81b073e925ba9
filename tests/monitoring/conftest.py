import pytest

from tests.monitoring.markup import marked_site


@pytest.fixture(scope="session")
def marked(tmp_path_factory):
    """To be read only. A test that changes it takes a copy."""
    return marked_site(tmp_path_factory.mktemp("marked") / "site")
