"""Running the project's scripts, and comparing what they leave with the embedded engine's result."""

import json
import os
import subprocess
from pathlib import Path

from tests.support import ROOT, rows_of


def script(name, *arguments, **environment):
    clean = {key: value for key, value in os.environ.items() if not key.startswith(("PYSPARK_", "PYTHONPATH"))}
    command = [ROOT / "scripts" / name, *map(str, arguments)]
    settings = clean | {"SPARK_LOCAL_IP": "127.0.0.1"} | {key: str(value) for key, value in environment.items()}
    return subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, text=True)


def finish(process):
    try:
        out = process.communicate(timeout=900)[0]
    finally:
        process.kill()
    assert process.returncode == 0
    return out


def outcome(manifest):
    folder = Path(manifest["run"])
    orders = {"scores": ["feature"], "edges": ["source", "target"], "history": ["step"], "vectors": ["id"]}
    found = {
        name: rows_of(path, *keys) for name, keys in orders.items() if (path := folder / f"{name}.parquet").exists()
    }
    return found | {
        name: path.read_text() for name in ("selection.json", "curves.csv") if (path := folder / name).exists()
    }


def assert_as_local(manifest, local):
    found = outcome(manifest)
    expected = outcome(local.manifest)
    if "search" in manifest:  # its details say how many processes took part
        found["selection.json"], expected["selection.json"] = (
            json.loads(own["selection.json"])["features"] for own in (found, expected)
        )
    assert bool(found)
    assert found == expected
