"""This tree against an earlier release, on Spark. Run as a script, it times whichever fsspark is first on the path."""

import compileall
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

ROOT = Path(__file__).resolve().parents[2]


def against_release(bench: Any) -> None:
    """The work of warm, unicode, pairwise, greedy, genetic and rescore, warm; and tall and wide as processes."""
    from benchmarks.nightly import days_of
    from benchmarks.ranking import in_scripts
    from benchmarks.scale import tall_table, wide_table

    def extract(folder: Path) -> None:
        folder.mkdir()
        archive = subprocess.check_output(["git", "archive", bench.release, "fsspark"], cwd=ROOT)
        subprocess.run(["tar", "x", "-C", folder], input=archive, check=True)
        compileall.compile_dir(folder, quiet=1)

    trees = {"now": ROOT, "then": bench.made(f"release-{bench.release}", extract)}
    inputs = [bench.copies(10), bench.split("newsgroups"), days_of(bench), tall_table(bench), wide_table(bench)]
    inputs += [in_scripts(bench)[0][name] for name in ("greek", "han")]
    rounds: dict[str, list[dict[str, Any]]] = {name: [] for name in trees}
    for _ in range(bench.rounds):
        for name, tree in trees.items():
            command = [sys.executable, "-m", "benchmarks.release", bench.scratch(), *inputs]
            environment = os.environ | {"PYTHONPATH": f"{tree}:{ROOT / 'scripts'}"}
            rounds[name].append(json.loads(subprocess.check_output(command, env=environment, cwd=tree)))
    for work in rounds["now"][0]:
        now, then = (median(found[work][0] for found in rounds[name]) for name in trees)
        same = {"True": "the same result", "False": "ANOTHER RESULT"}[
            str(rounds["now"][0][work][1] == rounds["then"][0][work][1])
        ]
        print(f"{work:<16}{now:8.2f} s now {then:8.2f} s then {then / now:6.2f}x as fast, {same}")


def _measure(out: str, copies: str, train: str, days: str, tall: str, wide: str, greek: str, han: str) -> None:
    import fsspark
    from fsspark.options import Options
    from fsspark.workflows import rescoring, selecting

    found = {}

    def record(name: str, work: Callable[[], Any]) -> None:
        start = time.perf_counter()
        chosen = work()
        found[name] = (
            time.perf_counter() - start,
            [
                chosen.features[:100],
                [round(s, 8) for s in chosen.scores[:100]],
                chosen.details.get("search", {}).get("value"),
            ],
        )

    def process(path: str) -> Any:
        words = [
            sys.executable,
            "-m",
            "fsspark",
            "select",
            path,
            "--table",
            "-m",
            "ig",
            "-o",
            out,
            "--master",
            "local[2]",
        ]
        subprocess.run([*words, "--conf", "spark.driver.memory=1g"], check=True, capture_output=True)
        return fsspark.load(out).selection

    record("tall", partial(process, tall))
    record("wide", partial(process, wide))
    spark = fsspark.local_session(master="local[2]")
    corpus, chi2 = fsspark.read(spark, train), Options(method="chi2")
    fsspark.select(corpus, "mst", candidates=3000)
    selecting.select(spark, [train], out, chi2)
    for name, path in {"warm": copies, "greek": greek, "han": han}.items():
        record(name, partial(lambda path: selecting.select(spark, [path], out, chi2).selection, path))
    for method in ("mst", "pil", "term-strength", "least-squares", "mrmr", "jmi", "cmim"):
        record(method, partial(fsspark.select, corpus, method, 1000))
    record(
        "genetic",
        partial(fsspark.search, corpus, "genetic", candidates=2000, population=200, generations=20, patience=99),
    )
    inbox = shutil.copytree(days, f"{out}-inbox-{os.getpid()}", copy_function=os.link)
    for day in range(3):  # the first night counts every file, and the last is timed
        os.link(f"{days}/{day}.parquet", f"{inbox}/new-{day}.parquet")
        record("rescore", lambda: rescoring.rescore(spark, [inbox], f"{out}/nightly", Options()).selection)
    shutil.rmtree(inbox)
    print(json.dumps(found))


if __name__ == "__main__":
    _measure(*sys.argv[1:])
