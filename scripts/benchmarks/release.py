"""This tree against an earlier release, on Spark. Run as a script, it times whichever fsspark is first on the path."""

import compileall
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
METHODS = ("mst", "pil", "term-strength", "least-squares", "mrmr", "jmi", "cmim")


def _trees(bench: Any) -> dict[str, dict[str, Any]]:
    """For each tree, the arguments that make a subprocess use it."""

    def extract(folder: Path) -> None:
        folder.mkdir()
        archive = subprocess.check_output(["git", "archive", bench.release, "fsspark"], cwd=ROOT)
        subprocess.run(["tar", "x", "-C", folder], input=archive, check=True)
        compileall.compile_dir(folder, quiet=1)

    trees = {"now": ROOT, bench.release: bench.made(f"release-{bench.release}", extract)}
    return {
        name: {"cwd": tree, "env": os.environ | {"PYTHONPATH": f"{tree}:{ROOT / 'scripts'}"}}
        for name, tree in trees.items()
    }


def against_release(bench: Any) -> None:
    """The work of warm, unicode, pairwise, greedy, genetic and rescore, in two warm sessions that take turns."""
    from benchmarks.harness import Timed
    from benchmarks.nightly import days_of
    from benchmarks.ranking import in_scripts

    def ask(session: Any, work: str) -> Timed:
        print(work, file=session.stdin, flush=True)
        return Timed(*json.loads(session.stdout.readline()))

    scripts = in_scripts(bench)[0]
    inputs = [bench.copies(10), bench.split("newsgroups"), days_of(bench), scripts["greek"], scripts["han"]]
    with ExitStack() as stack:
        sessions = {}
        for name, tree in _trees(bench).items():
            command = [sys.executable, "-m", "benchmarks.release", bench.scratch(f"out-{name}"), *inputs]
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **tree)
            sessions[name] = stack.enter_context(process)
            for work in ("rescore", "rescore", "mrmr"):  # the first night counts every file
                ask(process, work)
        for work in ("warm", "greek", "han", "rescore", *METHODS, "genetic"):
            found = bench.race({f"{work}, {name}": partial(ask, session, work) for name, session in sessions.items()})
            now, then = (result for _, result in found.values())
            print("  the same result" if now == then else "  ANOTHER RESULT")


def tables_against_release(bench: Any) -> None:
    """The work of tall and wide, as whole processes."""
    from benchmarks.scale import tall_table, wide_table

    flags = ["--table", "-m", "ig", "--master", "local[2]", "--conf", "spark.driver.memory=1g", "-o", bench.scratch()]
    for path in (tall_table(bench), wide_table(bench)):
        run = partial(subprocess.run, [sys.executable, "-m", "fsspark", "select", path, *flags], check=True)
        bench.race(
            {f"{path.stem}, {name}": partial(run, capture_output=True, **tree) for name, tree in _trees(bench).items()}
        )


def _serve(out: str, copies: str, train: str, days: str, greek: str, han: str) -> None:
    """For each name of a work on the standard input, prints its seconds and its result."""
    import fsspark
    from fsspark.commands import rescoring, selecting
    from fsspark.options import Options

    spark = fsspark.local_session(master="local[2]")
    corpus, inbox, nights = fsspark.read(spark, train), shutil.copytree(days, f"{out}/inbox"), count()

    def rank(path: str) -> Any:
        return selecting.select(spark, [path], f"{out}/ranked", Options(method="chi2")).selection

    def rescore() -> Any:
        night = next(nights)
        os.link(f"{days}/{night}.parquet", f"{inbox}/new-{night}.parquet")
        return rescoring.rescore(spark, [inbox], f"{out}/nightly", Options()).selection

    works: dict[str, Callable[[], Any]] = {
        **{name: partial(rank, path) for name, path in {"warm": copies, "greek": greek, "han": han}.items()},
        **{method: partial(fsspark.select, corpus, method, 1000) for method in METHODS},
        "rescore": rescore,
        "genetic": partial(
            fsspark.search, corpus, "genetic", candidates=2000, population=200, generations=20, patience=99
        ),
    }
    for line in sys.stdin:
        start = time.perf_counter()
        chosen = works[line.strip()]()
        seconds, fitness = time.perf_counter() - start, chosen.details.get("search", {}).get("value")
        print(
            json.dumps([seconds, [chosen.features[:100], [round(s, 8) for s in chosen.scores[:100]], fitness]]),
            flush=True,
        )


if __name__ == "__main__":
    _serve(*sys.argv[1:])
