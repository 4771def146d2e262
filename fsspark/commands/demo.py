"""`demo`: a real labelled corpus that every Python has, its standard library's docstrings."""

import ast
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from fsspark import journal
from fsspark.commands.selecting import select
from fsspark.options import Options
from fsspark.store.runs import Run

PACKAGES = ("asyncio", "email", "http", "importlib", "logging", "multiprocessing", "unittest", "urllib", "xml")


def docstrings() -> Iterator[tuple[str, str]]:
    """Yield the package and the text of each docstring in PACKAGES."""
    for package in PACKAGES:
        for file in sorted(Path(sysconfig.get_path("stdlib"), package).rglob("*.py")):
            for node in ast.walk(ast.parse(file.read_bytes())):
                documented = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef)
                if documented and (text := ast.get_docstring(node)):  # type: ignore[arg-type]
                    yield package, text


def demo(engine: Any, inputs: Any, out: str, options: Options) -> Run:
    """Select terms from the docstrings, and return the published run."""
    journal.note("The corpus is the docstrings of Python's standard library, each labelled with its package.")
    return select(
        engine, pa.table(list(zip(*docstrings(), strict=True)), names=["label", "text"]), out, options, "demo"
    )
