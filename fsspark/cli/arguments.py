"""Flags and the TOML file, both made from the declared options."""

import argparse
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from fsspark import __version__
from fsspark.errors import InputError, suggestion
from fsspark.options import COMMA_LISTS, GROUPS, SPECS, Options, flag

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


class Command(NamedTuple):
    help: str
    publishes: bool = True


COMMANDS = {
    "demo": Command("select terms from Python's subparser docstrings; needs no data"),
    "score": Command("count and score every feature"),
    "select": Command("select the best features by a method"),
    "search": Command("search for the best or the smallest subset"),
    "evaluate": Command("compare methods and sizes with a classifier, and recommend one"),
    "rescore": Command("select again, counting only the files that have changed"),
    "transform": Command("turn records into vectors of the selected features"),
    "runs": Command("list the runs in OUT", publishes=False),
    "rollback": Command("point LATEST at an earlier run", publishes=False),
}
METHODS_HELP = """methods:
  for tables      auto
  rankings        df, ig, gain-ratio, chi2, f-test; and chi2, pmi, ig or bns followed by -max, -avg or -round-robin
  without labels  mst, pil, term-strength
  by redundancy   least-squares, mrmr, jmi, cmim
  by a model      relieff, permutation, rfe, boruta"""
SEARCH_HELP = """strategies:
  depth-first, breadth-first, branch-and-bound, greedy, best-first, beam, random, eliminate, genetic
measures:
  inconsistency, information-gain, gain-ratio, cfs, accuracy, precision, recall, f1-micro, f1-macro,
  auc, log-loss, r2, rmse"""
EXAMPLES = """examples:
  fsspark demo
  fsspark select tickets.csv -o out -k 500
  fsspark select table.csv --table -o out
  fsspark select --help"""
EVERYDAY = ("select", "steer", "search", "evaluate", "rescore", "transform")
"""The groups of options that come first in a command's help."""
TITLES = {
    "input": "reading",
    "table": "columns of a table",
    "limits": "document frequency",
    "select": "selecting",
    "method": "settings of a method",
    "work": "size of the work",
    "steer": "steering",
    "model": "model and folds",
    "validate": "validation",
    "run": "every command",
}
PLACEHOLDERS = {
    "COLUMN": (
        "text_column",
        "label_column",
        "label_columns",
        "group_column",
        "time_column",
        "columns",
        "exclude",
        "categorical",
    ),
    "TEXT": ("label_separator", "missing", "unlabelled"),
    "CHARACTER": ("delimiter", "quote", "escape"),
    "PATTERN": ("date_format",),
    "SHARE": ("sample", "max_df", "holdout", "max_churn", "max_missing"),
    "KEY=VALUE": ("conf",),
    "NAME=VALUE": ("classifier_option",),
    "english|FILE": ("stop_words",),
    "LANGUAGE": ("stem",),
    "REGEX": ("token_pattern",),
    "MB": ("memory",),
    "INPUT": ("test",),
    "LENGTH": ("window",),
    "RUN": ("selection",),
    "URL": ("master", "remote"),
}


class Request(NamedTuple):
    command: str
    inputs: list[str]
    out: str
    options: Options


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        layout = partial(argparse.RawDescriptionHelpFormatter, max_help_position=32)
        super().__init__(**settings, formatter_class=layout, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def _names(command: str) -> list[str]:
    return [name for name, spec in SPECS.items() if spec.group in (*GROUPS[command], "run")]


def _placeholder(name: str) -> str:
    spec = SPECS[name]
    word = next((word for word, names in PLACEHOLDERS.items() if name in names), None)
    word = "|".join(spec.choices) or word or {int: "N", float: "X", str: "NAME"}[spec.kind]
    return word + ",..." * (name in COMMA_LISTS)


def _add_options(parser: argparse.ArgumentParser, command: str) -> None:
    order = sorted((*GROUPS[command], "run"), key=lambda group: group not in EVERYDAY)
    groups = {group: parser.add_argument_group(TITLES.get(group, group)) for group in order}
    groups["run"].add_argument("--config", metavar="FILE.toml", help="options from a file; a flag wins over it")
    groups["run"].add_argument("--version", action="version", version=f"fsspark {__version__}")
    for name in _names(command):
        spec, default = SPECS[name], getattr(Options(), name)
        flags = [spec.short, flag(name)] if spec.short else [flag(name)]
        add = partial(groups[spec.group].add_argument, *flags, dest=name)
        if spec.kind is bool:
            add(help=spec.help, action=argparse.BooleanOptionalAction)
            continue
        help = spec.help if default in (None, ()) else f"{spec.help} (default: {str(default).removesuffix('.0')})"
        help += "; may repeat" * (spec.many and name not in COMMA_LISTS)
        add(help=help.replace("%", "%%"), action="append" if spec.many else "store", metavar=_placeholder(name))


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="fsspark", description="Exact, fast feature selection, on a laptop or on Apache Spark.", epilog=EXAMPLES
    )
    parser.add_argument("--version", action="version", version=f"fsspark {__version__}")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        subparser = commands.add_parser(
            name,
            help=command.help,
            description=f"{command.help[0].upper()}{command.help[1:]}.",
            usage=f"fsspark {name} "
            + ("[-o OUT]" if name == "demo" else "INPUT... -o OUT" if command.publishes else "OUT")
            + " [options]",
            epilog=SEARCH_HELP if name == "search" else METHODS_HELP if "method" in GROUPS[name] else None,
        )
        if not command.publishes:
            subparser.add_argument("folder", nargs="?", metavar="OUT", help="the folder of runs")
        elif name != "demo":
            subparser.add_argument("input", nargs="*", metavar="INPUT", help="files, folders, globs, or earlier runs")
        if name == "rollback":
            subparser.add_argument(
                "--to", dest="input", nargs=1, metavar="ID", help="the run (default: the one before)"
            )
        subparser.add_argument("-o", "--output", metavar="OUT", help="the folder of runs")
        _add_options(subparser, name)
    return parser


def _typed(name: str, given: Any) -> Any:
    """A flag's text as its option's type. What does not convert is left for the option to refuse."""
    if isinstance(given, list):
        return [_typed(name, item) for text in given for item in (text.split(",") if name in COMMA_LISTS else [text])]
    try:
        return None if given is None else SPECS[name].kind(given.strip() if name in COMMA_LISTS else given)
    except ValueError:
        return given


def read_config(path: str) -> dict[str, Any]:
    try:
        config = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the configuration {path}: {error}.") from None
    known = [*SPECS, "input", "output"]
    config = {key.replace("-", "_"): value for key, value in config.items()}
    for key in config:
        if key not in known:
            hint = suggestion(key.replace("_", "-"), (name.replace("_", "-") for name in known))
            raise InputError(f"{path} has the unknown key {key.replace('_', '-')!r}.{hint}")
    for name in COMMA_LISTS:
        if isinstance(config.get(name), str):
            config[name] = _typed(name, [config[name]])
    return config


def parse(arguments: Sequence[str]) -> Request:
    if arguments and not arguments[0].startswith("-") and arguments[0] not in COMMANDS:
        raise InputError(
            f"There is no command {arguments[0]!r}.{suggestion(arguments[0], COMMANDS)} See `fsspark --help`."
        )
    parser = build_parser()
    parsed, rest = parser.parse_known_args(arguments or ["--help"])
    given, command = vars(parsed), parsed.command
    for word in rest:
        if word.startswith("-") or not COMMANDS[command].publishes or command == "demo":
            hint = suggestion(word.partition("=")[0], map(flag, _names(command)))
            raise InputError(f"`fsspark {command}` does not take {word}.{hint} See `fsspark {command} --help`.")
    config = read_config(parsed.config) if parsed.config else {}
    inputs, out = config.pop("input", []), config.pop("output", None)
    inputs = (given.get("input") or []) + rest or (inputs if COMMANDS[command].publishes else [])
    inputs = inputs if isinstance(inputs, list) else [inputs]
    out = given.get("folder") or parsed.output or out or ("fsspark-demo" if command == "demo" else None)
    if not inputs and command != "demo" and COMMANDS[command].publishes:
        raise InputError(f"Name the input: fsspark {command} INPUT... -o OUT")
    if not out:
        raise InputError("Name the folder of runs with -o OUT.")
    if not all(isinstance(path, str) and path for path in (*inputs, out)):
        raise InputError("Each input and the output must be a path.")
    options = Options().updated(**{name: config[name] for name in _names(command) if name in config})
    flags = {name: _typed(name, given[name]) for name in _names(command)}
    flags["conf"] = [*options.conf, *(flags["conf"] or [])]
    return Request(command, inputs, out, options.updated(**flags))
