"""The workers of `local_session` are forked ready, and still run the user's own functions as Spark's would."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.slow

OWN_FUNCTION = """
import json, sys, fsspark
def look(_):
    ready = "fsspark.commands.dispatch" in sys.modules
    import numpy, pandas, pyarrow
    return ready, numpy.random.random(), pyarrow.array(pandas.Series([1.0, None])).null_count
spark = fsspark.local_session(master="local[1]", conf={"spark.python.worker.reuse": "false"})
print(json.dumps(spark.sparkContext.parallelize(range(3), 3).map(look).collect()))
"""
OWN_COPY = """
import json, sys
sys.path.insert(0, sys.argv[1])
import fsspark
context = fsspark.local_session(master="local[1]").sparkContext
context.addPyFile(sys.argv[1])
print(json.dumps(context.parallelize([0], 1).map(lambda _: fsspark.__file__).first()))
"""


def printed(program, folder, *arguments):
    return json.loads(subprocess.check_output([sys.executable, "-c", program, *arguments], cwd=folder))


def test_new_workers_are_ready_know_pandas_and_draw_their_own_random_numbers(tmp_path):
    ready, drawn, nulls = zip(*printed(OWN_FUNCTION, tmp_path), strict=True)
    assert set(ready) == {sys.platform == "linux"}
    assert len(set(drawn)) == 3
    assert set(nulls) == {1}


def test_workers_run_the_copy_of_fsspark_that_the_program_ships(tmp_path):
    archive = shutil.make_archive(tmp_path / "shipped", "zip", ROOT, "fsspark")
    assert printed(OWN_COPY, tmp_path, archive).endswith("shipped.zip/fsspark/__init__.py")
