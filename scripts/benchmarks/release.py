"""This tree against an earlier release, installed. Run as a script, it times whichever fsspark is first on the path."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
METHODS = ("mst", "pil", "term-strength", "least-squares", "mrmr", "jmi", "cmim")


def trees_of(bench: Any) -> dict[str, dict[str, Any]]:
    """For each tree, the arguments that make a subprocess use it."""

    def install(folder: Path) -> None:
        source = folder.with_name("source")
        source.mkdir()
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "x", "-C", source], input=archive, check=True)
        subprocess.run(
            [sys.executable, "-m", "pip", "install", "-qq", "--no-deps", "--target", folder, source], check=True
        )

    commit = subprocess.check_output(["git", "rev-parse", "--short", bench.release], cwd=ROOT, text=True).strip()
    release = bench.made(f"release-{commit}", install)
    trees = {"now": (ROOT, Path(sys.executable).parent), commit: (release, release / "bin")}
    return {
        name: {
            "cwd": tree,
            "env": os.environ
            | {"PYTHONPATH": f"{tree}:{ROOT / 'scripts'}", "PATH": f"{programs}:{os.environ['PATH']}"},
        }
        for name, (tree, programs) in trees.items()
    }


def against_release(bench: Any) -> None:
    """The work of warm, unicode, methods, genetic and rescore, in two warm sessions that take turns."""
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
        for name, tree in trees_of(bench).items():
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
        run = partial(subprocess.run, ["fsspark", "select", path, *flags], check=True)
        bench.race(
            {
                f"{path.stem}, {name}": partial(run, capture_output=True, **tree)
                for name, tree in trees_of(bench).items()
            }
        )


def _one_row_files(bench: Any, folder: Path) -> None:
    folder.mkdir()
    rows = bench.newsgroups().to_pylist()
    for number in range(30_000):
        row = rows[number % len(rows)]
        words = " ".join(filter(str.isalnum, row["text"].split()))[-200:]
        (folder / f"{number}.csv").write_text(f"label,text\n{row['label']},{words}\n")


def commands_against_release(bench: Any) -> None:
    """The installed commands on the embedded engine. A night adds 1% to ten copies of 20 Newsgroups."""
    from benchmarks.nightly import days_of
    from benchmarks.pairs import rare
    from benchmarks.tables import floats

    days = days_of(bench, copies=10)
    trees = trees_of(bench)
    news = bench.split("newsgroups")
    tables = bench.data / "tables"

    def run(name: str, *words: Any) -> None:
        command = ["fsspark", *words, "-o", bench.work / f"out-{name}"]
        subprocess.run(command, check=True, capture_output=True, **trees[name])

    def night(name: str, days_so_far: Iterator[int]) -> None:
        day = next(days_so_far)
        shutil.copy(days / f"{day}.parquet", bench.work / f"inbox-{name}" / f"new-{day}.parquet")
        run(name, "rescore", bench.work / f"inbox-{name}")

    for name in trees:
        bench.scratch(f"out-{name}")
        run(name, "rescore", shutil.copytree(days, bench.scratch(f"inbox-{name}")))
    bench.race({f"night, {name}": partial(night, name, count()) for name in trees})
    works = {
        "chi2": ["select", days, "-m", "chi2"],
        "mrmr": ["select", news, "-m", "mrmr", "-k", "200"],
        "rare terms": ["select", rare(bench), "-m", "chi2"],
        "30,000 files": ["select", bench.made("one-row-files", partial(_one_row_files, bench)), "-m", "chi2"],
        "tall table": ["select", floats(bench, 500_000, 40), "--table", "-m", "ig", "-k", "20"],
        "wide table": ["select", floats(bench, 2000, 10_000), "--table", "-m", "ig", "-k", "20"],
        "vote": ["select", tables / "vote.csv", "--table", "-k", "5"],
        "madelon": ["select", tables / "madelon_train.csv", "--table", "-m", "ig"],
        "search": ["search", tables / "mushroom.csv", "--table", "--strategy", "breadth-first"],
    }
    for work, words in works.items():
        bench.race({f"{work}, {name}": partial(run, name, *words) for name in trees})


def _serve(out: str, copies: str, train: str, days: str, greek: str, han: str) -> None:
    """For each name of a work on the standard input, prints its seconds and its result."""
    import fsspark

    spark = fsspark.local_session(master="local[2]")
    corpus = fsspark.read(spark, train)
    inbox = shutil.copytree(days, f"{out}/inbox")
    nights = count()

    def rank(path: str) -> Any:
        return fsspark.select(fsspark.read(spark, path), "chi2")

    def rescore() -> Any:
        night = next(nights)
        os.link(f"{days}/{night}.parquet", f"{inbox}/new-{night}.parquet")
        return fsspark.rescore(inbox, f"{out}/nightly", spark).selection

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
        seconds = time.perf_counter() - start
        fitness = chosen.details.get("search", {}).get("value")
        print(
            json.dumps([seconds, [chosen.features[:100], [round(s, 8) for s in chosen.scores[:100]], fitness]]),
            flush=True,
        )


if __name__ == "__main__":
    _serve(*sys.argv[1:])
