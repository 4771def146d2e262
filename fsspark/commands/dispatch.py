"""Running a command by its name, on the engine that it needs. The command line and the Python API both do this."""

from importlib import import_module
from typing import Any

from fsspark.commands.checking import check_options
from fsspark.data.corpus import paths_in
from fsspark.engines.choice import needs_spark
from fsspark.files import needs_hadoop
from fsspark.options import Options

MODULES = {
    "demo": "demo",
    "score": "selecting",
    "select": "selecting",
    "search": "searching",
    "evaluate": "evaluating",
    "rescore": "rescoring",
    "transform": "transforming",
    "sql": "querying",
    "runs": "history",
    "rollback": "history",
}


def workflow(command: str) -> Any:
    """Import and return the function of a command."""
    return getattr(import_module(f"fsspark.commands.{MODULES[command]}"), command)


def on_spark(command: str, inputs: Any, out: str, options: Options) -> bool:
    """Return whether the command needs Spark. Bad options are refused first, since Spark takes seconds to start."""
    if MODULES[command] in ("history", "querying"):
        return needs_hadoop(out) or options.engine == "spark" or bool(options.remote)
    check_options(command, options)
    catalog = options.format == "catalog"
    paths = [] if catalog or command == "demo" else [*paths_in(inputs), *options.test]
    return needs_spark(options, [*paths, out, *filter(None, [options.selection])], catalog)
