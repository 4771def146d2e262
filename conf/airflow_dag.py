"""A nightly rescore for Airflow 3. A retry is harmless, but bad input (2) and a guard (3) need a person."""

import subprocess
from datetime import datetime, timezone

from airflow.sdk import dag, task
from airflow.sdk.exceptions import AirflowFailException

COMMAND = ["scripts/submit", "--environment", "--master", "yarn", "rescore", "--config", "conf/rescore.toml"]


@dag(schedule="15 2 * * *", start_date=datetime(2026, 1, 1, tzinfo=timezone.utc), catchup=False, max_active_runs=1)
def ticket_terms() -> None:
    @task(retries=2)
    def rescore() -> None:
        done = subprocess.run(COMMAND, cwd="/opt/fsspark", check=False)
        if done.returncode in (2, 3):
            raise AirflowFailException(f"fsspark exited with {done.returncode}: see the log")
        done.check_returncode()

    rescore()


ticket_terms()
