"""conf/airflow_dag.py in the real Airflow."""

import json
import os
import subprocess

import pytest

from tests.servers import tool
from tests.support import ROOT

pytestmark = pytest.mark.slow

# Loads the file as the scheduler does, and then runs its task with each exit status in place of the job.
LOADING = """
import json, subprocess, sys
from airflow.dag_processing.dagbag import DagBag

bag = DagBag(sys.argv[1])
[task] = bag.dags["ticket_terms"].tasks
failures = {}
for status in (0, 1, 2, 3):
    subprocess.run = lambda words, **_: subprocess.CompletedProcess(words, status)
    try:
        task.python_callable()
    except Exception as error:
        failures[status] = type(error).__name__
print(json.dumps({"errors": bag.import_errors, "warnings": bag.captured_warnings, "failures": failures}))
"""


def test_the_dag_loads_without_a_warning_and_retries_only_a_crash(tmp_path):
    tool("pip_tool airflow apache-airflow==3.3.2")
    words = [ROOT / ".tools/airflow/bin/python", "-c", LOADING, ROOT / "conf" / "airflow_dag.py"]
    settings = {"AIRFLOW_HOME": str(tmp_path), "AIRFLOW__CORE__LOAD_EXAMPLES": "false", "PYTHONPATH": ""}
    found = json.loads(subprocess.check_output(words, env=os.environ | settings).splitlines()[-1])
    assert found["errors"] == {}
    assert found["warnings"] == {}
    assert found["failures"] == {"1": "CalledProcessError", "2": "AirflowFailException", "3": "AirflowFailException"}
