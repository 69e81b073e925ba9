import os
import sys
import tarfile
from pathlib import Path

# Before anything reads them: no telemetry, no look-up of credentials, and one thread for each worker.
for name in [name for name in os.environ if name.startswith(("AWS_", "AIRFLOW", "FDESL_CONFIG"))]:
    del os.environ[name]
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing-secret",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    GX_ANALYTICS_ENABLED="false",
    ORT_DISABLE_TELEMETRY="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    OMP_NUM_THREADS="1",
    OPENBLAS_NUM_THREADS="1",
)

import pytest  # noqa: E402

from fdesl_tasks.cli import main  # noqa: E402
from fdesl_tasks.common.packages import large_imports  # noqa: E402
from tests.support.s3 import S3Server  # noqa: E402
from tests.support.site import FITS, Site, remember_fits  # noqa: E402

os.fsync = lambda _: None  # No test cuts the power, and waiting for the disk takes a twentieth of their time.


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with large_imports():
        return (yield)


@pytest.fixture(scope="session", autouse=True)
def _folder_of_fits(tmp_path_factory, worker_id):
    own = tmp_path_factory.getbasetemp()
    folder = (own if worker_id == "master" else own.parent) / "fits"
    folder.mkdir(exist_ok=True)
    os.environ[FITS] = str(folder)


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def site(tmp_path, monkeypatch, request):
    """A `table` stream in a folder, with nothing landed yet."""
    marks = {mark.name for mark in request.node.iter_markers()}
    in_full = bool(marks & {"integrations", "full_training"}) and "short_training" not in marks
    remember_fits(monkeypatch, short=not in_full)
    return Site(tmp_path / "site")


@pytest.fixture
def stored(site):
    """Seven simulated days: labels, a replacement, a rejected day, one without data, and a rollback."""
    return _unpacked("store-v1.tar.xz", site)


@pytest.fixture
def stored_refined(site):
    """Six days of `plant`. The fifth is refined, and the sixth has a converted and a renamed sensor."""
    return _unpacked("store-v1-refined.tar.xz", site)


def _unpacked(name, site):
    with tarfile.open(Path(__file__).parent / "fixtures" / name) as archive:
        archive.extractall(site.folder, filter="data")
    return site


@pytest.fixture
def fdesl(site, monkeypatch, capsys):
    """Runs the command in this process, and gives its exit status and all that it printed."""

    def fdesl(*arguments):
        monkeypatch.setenv("FDESL_CONFIG", str(site.config))
        monkeypatch.setattr(sys, "argv", ["fdesl", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return fdesl
