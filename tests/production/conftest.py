import subprocess

import pytest

from tests.production.submitting import finish, script


@pytest.fixture(scope="session")
def dist(tmp_path_factory):
    """The folder of all that scripts/package builds."""
    folder = tmp_path_factory.mktemp("dist")
    finish(script("package", folder))
    return folder


@pytest.fixture(scope="session")
def bare_python(dist, tmp_path_factory):
    """The packed environment without fsspark: a cluster's Python, with the dependencies and nothing of ours."""
    folder = tmp_path_factory.mktemp("bare")
    subprocess.run(["tar", "xf", dist / "environment.tar.gz", "-C", folder, "--exclude", "fsspark*"], check=True)
    for module, status in (("fsspark", 1), ("pyspark", 1), ("pyarrow", 0)):
        assert (
            subprocess.run([folder / "bin" / "python", "-I", "-c", f"import {module}"], capture_output=True).returncode
            == status
        )
    return folder / "bin" / "python"
