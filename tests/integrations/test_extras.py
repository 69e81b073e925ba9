"""Without the extras."""

import subprocess
import sys

import pytest

from fdesl_tasks.errors import ConfigError
from tests.support.site import day

EXTRAS = ["deltalake", "mlflow", "openlineage", "sentence_transformers", "transformers"]


def test_a_night_imports_none_of_them():
    code = "import sys, fdesl_tasks.cli, fdesl_tasks.night.running as n; [s.load() for s in n.NIGHT]"
    code += "; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not set(EXTRAS) & set(loaded.split())


def test_a_missing_one_is_named_with_its_command_and_costs_no_scores(site, fdesl, monkeypatch):
    for name in ("deltalake", "mlflow"):
        monkeypatch.setitem(sys.modules, name, None)
    site.configure(publish={"delta": "lake"}, mlflow={"tracking_uri": "http://mlflow.invalid"})
    site.land(1, labelled=True), site.land(2)
    status, said = fdesl("run", "site", "--from", day(1), "--to", day(2))
    assert (status, site.scores(2).height) == (0, 150)
    for text in (said, " ".join(concern.problem for concern in site.status.attention)):
        assert "pip install 'fdesl[delta]'" in text
        assert "pip install 'fdesl[mlflow]'" in text


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"publish": {"delta": "gs://lake/scores"}}, "a folder or an s3://"),
        ({"publish": {"delta": "lake/{day}"}}, "one table for all days"),
        ({"mlflow": {"tracking_uri": "mlflow.invalid:5000"}}, "a server's address"),
        ({"mlflow": {"tracking_uri": "https://me:hunter2@mlflow.invalid"}}, "MLFLOW_TRACKING_PASSWORD"),
        ({"mlflow": {"tracking_uri": "https://mlflow.invalid", "alias": "latest"}}, "reserved"),
    ],
)
def test_unusable_settings_are_refused(site, settings, words):
    with pytest.raises(ConfigError, match=words) as refusal:
        site.configure(**settings)
    assert "hunter2" not in str(refusal.value)
