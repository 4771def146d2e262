"""Input and OUT on a real S3 server.

Each command is a process of its own, as the AWS settings are the environment's.
"""

import json
import os
import signal
import subprocess
import sys
from itertools import count

import pytest

from tests.production.test_faults import DYING
from tests.servers import s3_server
from tests.support import EIGHT, random_corpus, write_csv

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as settings:
        from pyarrow.fs import S3FileSystem

        keys = {"access_key": settings["AWS_ACCESS_KEY_ID"], "secret_key": settings["AWS_SECRET_ACCESS_KEY"]}
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
            yield (
                os.environ | settings,
                S3FileSystem(**keys, region="us-east-1", endpoint_override=settings["AWS_ENDPOINT_URL"]),
            )


def run(store, *words, start=("-m", "fsspark")):
    done = subprocess.run(
        [sys.executable, *start, *map(str, words), "--json"], env=store[0], capture_output=True, text=True
    )
    assert done.returncode in (0, -signal.SIGKILL), done.stderr
    return json.loads(done.stdout) if done.returncode == 0 else None


def put(store, key, rows, tmp_path):
    with store[1].open_output_stream(f"data/{key}") as file:
        file.write(write_csv(tmp_path / "upload.csv", rows).read_bytes())


def get(store, key):
    return store[1].open_input_file(f"data/{key}").read().decode()


@pytest.mark.parametrize("engine", ["embedded", "spark"])
def test_the_commands(store, tmp_path, engine):
    inbox = f"s3://data/{engine}/in"
    out = f"s3://data/{engine}/out"
    put(store, f"{engine}/in/a.csv", EIGHT[::2], tmp_path)
    put(store, f"{engine}/in/old.csv", EIGHT, tmp_path)
    first = run(store, "rescore", inbox, "-o", out, "-m", "chi2")
    store[1].delete_file(f"data/{engine}/in/old.csv")
    put(store, f"{engine}/in/deep/b.csv", EIGHT[1::2], tmp_path)
    second = run(store, "rescore", inbox, "-o", out, "-m", "chi2", "--engine", engine)
    assert second["engine"] == engine
    assert second["files"] == {"counted": 1, "reused": 1, "dropped": 1}
    full = run(store, "select", f"{inbox}/**/*.csv", "-o", out, "-m", "chi2")
    sheets = [get(store, f"{manifest['run'].removeprefix('s3://data/')}/selection.csv") for manifest in (second, full)]
    assert sheets[0] == sheets[1]
    assert '"bank",8.0' in sheets[0]
    assert [each["latest"] for each in run(store, "runs", out)] == [False, False, True]
    run(store, "rollback", out, "--to", first["run"].rpartition("/")[2])
    assert first["run"].endswith(get(store, f"{engine}/out/LATEST").strip())


def test_a_kill_at_any_point_leaves_latest_on_a_whole_run(store, tmp_path):
    words = ("rescore", "s3://data/kill/in", "-o", "s3://data/kill/out", "--keep", 1)
    words += ("--max-vanished", 1, "--max-drift", 1)  # the later files have other classes
    put(store, "kill/in/0.csv", EIGHT, tmp_path)
    run(store, *words)
    for step in count(1):
        put(
            store,
            f"kill/in/{step}.csv",
            [(labels[0], text) for labels, text in random_corpus(step, documents=8)],
            tmp_path,
        )
        finished = run(store, *words, start=("-c", DYING, str(step)))
        folder = f"kill/out/runs/{get(store, 'kill/out/LATEST').strip()}"
        assert (
            len(json.loads(get(store, f"{folder}/selection.json"))["features"])
            == json.loads(get(store, f"{folder}/manifest.json"))["selected"]
        )
        if finished or step == 32:  # by then it is only pruning what the earlier kills left
            break
    assert run(store, *words)["documents"] == 8 * (step + 1)
    assert step > 20
