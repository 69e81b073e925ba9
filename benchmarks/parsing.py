"""Times the parsing of `dags/` with many streams, beside a DAG file that holds one empty task."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from fdesl_tasks.common.packages import shipped
from fdesl_tasks.orchestration.local import airflow_environment

PARSE = """
import sys, time
from airflow.dag_processing.dagbag import DagBag
import airflow.sdk
started = time.perf_counter()
bag = DagBag(sys.argv[1])
assert not bag.import_errors, bag.import_errors
print(len(bag.dags), time.perf_counter() - started)
"""
EMPTY = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG
with DAG("empty"):
    EmptyOperator(task_id="nothing")
"""


def parse(dags: Path, home: Path) -> tuple[float, int]:
    environment = airflow_environment(home / "fdesl.yaml", home)
    printed = subprocess.check_output([sys.executable, "-c", PARSE, dags], env=environment, text=True)
    count, taken = printed.split()[-2:]
    return float(taken), int(count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=100)
    args = parser.parse_args()
    streams = {
        f"dock{n}": {"kind": "rfid", "input": f"s3://raw/dock{n}/{{day}}/"} for n in range(args.streams)
    }
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        (home / "fdesl.yaml").write_text(yaml.safe_dump({"store": "s3://store", "streams": streams}))
        (home / "empty.py").write_text(EMPTY)
        for dags in (home / "empty.py", shipped("dags")):
            taken, count = min(parse(dags, home) for _ in range(3))
            print(f"{count:>4} DAGs in {taken:.2f} s beyond importing Airflow")


if __name__ == "__main__":
    main()
