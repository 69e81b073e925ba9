"""How `fdesl up` fails. tests/plugin/ starts it, uses it and stops it."""

import os
import socket
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path

from fdesl_tasks.common.packages import shipped

FDESL = Path(sys.executable).with_name("fdesl")


def error_of(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    return done.stderr


def test_a_port_in_use_is_named(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"127.0.0.1:{port}: Address already in use" in error_of(site.command("up", "--port", port))


def test_without_settings_it_takes_the_demo_and_else_says_so(tmp_path):
    assert "There is no settings file" in error_of([FDESL, "up"], cwd=tmp_path)
    (tmp_path / "fdesl-demo").mkdir()
    (tmp_path / "fdesl-demo" / "fdesl.yaml").write_text("store: store\n")
    assert "fdesl-demo/fdesl.yaml cannot be used" in error_of([FDESL, "up"], cwd=tmp_path)


def test_the_plugin_loads_once_and_lightly_from_both_the_folder_and_the_entry_point(tmp_path):
    installed = tmp_path / "fdesl_entry-1.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text("Name: fdesl-entry\nVersion: 1\n")
    (installed / "entry_points.txt").write_text(
        "[airflow.plugins]\nfdesl = fdesl_tasks.orchestration.plugin:FdeslPlugin\n"
    )
    script = """
import sys
from airflow import plugins_manager
assert [plugin["name"] for plugin in plugins_manager.get_plugin_info()].count("fdesl") == 1
assert not plugins_manager.get_import_errors(), plugins_manager.get_import_errors()
heavy = {"torch", "great_expectations", "onnxruntime", "boto3", "polars"} & sys.modules.keys()
assert not heavy, heavy
"""
    settings = {"AIRFLOW_HOME": str(tmp_path), "AIRFLOW__CORE__PLUGINS_FOLDER": str(shipped("plugins"))}
    if not entry_points(group="airflow.plugins", name="fdesl"):
        settings["PYTHONPATH"] = str(tmp_path)
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | settings, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
