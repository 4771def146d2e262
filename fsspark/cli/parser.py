"""The parser and its help, made from the declared options and the table of methods."""

import argparse
import textwrap
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple, NoReturn

from fsspark import __version__
from fsspark.errors import InputError
from fsspark.methods.registry import METHODS, methods_that_take
from fsspark.methods.search.request import MEASURES
from fsspark.methods.search.strategies import STRATEGIES
from fsspark.options import COMMA_LISTS, GROUPS, SPECS, flag


class Command(NamedTuple):
    help: str
    everyday: str = ""
    """The options that --help shows, beside the options in EVERYDAY. --help-all shows the rest."""
    publishes: bool = True


COMMANDS = {
    "demo": Command("select terms from Python's own docstrings; needs no data"),
    "score": Command("count and score every feature"),
    "select": Command("select the best features by a method"),
    "search": Command("search for the best or the smallest subset", "strategy direction measure max_features holdout"),
    "evaluate": Command(
        "compare methods and sizes with a model, and recommend one", "methods sizes test classifier metric"
    ),
    "rescore": Command("select again, counting only the files that have changed", "window keep max_drift"),
    "transform": Command("turn records into vectors of the selected features", "selection values"),
    "sql": Command("write a table's selection as a SELECT", "source dialect values keep_columns", publishes=False),
    "runs": Command("list the runs in OUT", publishes=False),
    "rollback": Command("point LATEST at an earlier run", publishes=False),
}
EVERYDAY = "method k include ban text_column label_column table exclude stop_words ngrams min_df json"
EXAMPLES = """examples:
  fsspark demo
  fsspark select tickets.csv -o out -k 500
  fsspark select table.csv --table -o out
  fsspark select --help"""
FIRST_GROUPS = ("select", "search", "evaluate", "rescore", "transform", "sql", "values", "steer")
TITLES = {
    "input": "reading",
    "roles": "weights, subjects and time",
    "table": "columns of a table",
    "values": "vectors",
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
        "weight_column",
        "count_column",
        "group_column",
        "time_column",
        "columns",
        "exclude",
        "categorical",
        "keep_columns",
    ),
    "TEXT": ("label_separator", "missing", "unlabelled"),
    "CHARACTER": ("delimiter", "quote", "escape"),
    "PATTERN": ("date_format",),
    "SHARE": ("sample", "max_df", "holdout", "max_churn", "max_missing", "min_bin"),
    "COLUMN=CUT,...": ("cuts",),
    "N-M": ("char_ngrams",),
    "FILE": ("tokenizer",),
    "SOURCE": ("source",),
    "LABEL": ("event",),
    "NAME=COLUMN,...": ("feature_group",),
    "KEY=VALUE": ("conf",),
    "NAME=VALUE": ("classifier_option",),
    "LANGUAGE|FILE": ("stop_words",),
    "LANGUAGE": ("stem",),
    "REGEX": ("token_pattern",),
    "MB": ("memory",),
    "INPUT": ("test",),
    "LENGTH": ("window",),
    "RUN": ("selection",),
    "URL": ("master", "remote"),
}


class _Parser(argparse.ArgumentParser):
    """A parser that raises InputError where argparse would exit."""

    def __init__(self, **settings: Any) -> None:
        layout = partial(argparse.RawDescriptionHelpFormatter, max_help_position=32)
        super().__init__(**settings, formatter_class=layout, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        """Raise argparse's message as an InputError."""
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def options_of(command: str) -> list[str]:
    """Return the names of the options that the command takes."""
    return [name for name, spec in SPECS.items() if spec.group in (*GROUPS[command], "run")]


def _placeholder(name: str) -> str:
    """Return what stands for the option's value in the help, such as N or COLUMN."""
    spec = SPECS[name]
    word = next((word for word, names in PLACEHOLDERS.items() if name in names), None)
    word = "|".join(spec.choices) or word or {int: "N", float: "X", str: "NAME"}[spec.kind]
    return word + ",..." * (name in COMMA_LISTS)


def _help(name: str) -> str:
    """Return the option's line of help, with its default, escaped for argparse."""
    spec = SPECS[name]
    text = f"{', '.join(methods_that_take(name))}: {spec.help}" if spec.group == "method" else spec.help
    if spec.kind is not bool and spec.default not in (None, ()):
        text += f" (default: {str(spec.default).removesuffix('.0')})"
    return (text + "; may repeat" * (spec.many and name not in COMMA_LISTS)).replace("%", "%%")


def _add_options(parser: argparse.ArgumentParser, command: str, everything: bool) -> None:
    """Add the command's options to its parser. Unless `everything` is set, the help shows only everyday ones."""
    order = sorted((*GROUPS[command], "run"), key=lambda group: (*FIRST_GROUPS, group).index(group))
    groups = {group: parser.add_argument_group(TITLES.get(group, group)) for group in order}
    parser.add_argument("--help-all", action="help", help="show every option")
    groups["run"].add_argument("--config", metavar="FILE.toml", help="options from a file; a flag wins over it")
    groups["run"].add_argument("--version", action="version", version=f"fsspark {__version__}")
    everyday = f"{EVERYDAY} {COMMANDS[command].everyday}".split()
    for name in options_of(command):
        spec = SPECS[name]
        help = _help(name) if everything or name in everyday else argparse.SUPPRESS
        add = partial(groups[spec.group].add_argument, *filter(None, [spec.short, flag(name)]), dest=name, help=help)
        if spec.kind is bool:
            add(action=argparse.BooleanOptionalAction)
        else:
            add(action="append" if spec.many else "store", metavar=_placeholder(name))


def _listed(names: Iterable[str], title: str = "") -> str:
    """Return the names as wrapped and indented lines of help, after any title."""
    indents = {"initial_indent": f"  {title:<25}" if title else "  ", "subsequent_indent": " " * (27 if title else 2)}
    return textwrap.fill(", ".join(names), 80, break_on_hyphens=False, **indents)  # type: ignore[arg-type]


def _epilog(command: str) -> str | None:
    """Return the end of a command's help, which lists its methods or its strategies and measures, or None."""
    if command == "search":
        return "\n".join(["strategies:", _listed(STRATEGIES), "measures:", _listed(MEASURES)])
    if "method" not in GROUPS[command]:
        return None
    by_help: dict[str, list[str]] = {}
    for name, method in METHODS.items():
        by_help.setdefault(method.help, []).append(name)
    return "\n".join(["methods:", *(_listed(names, help) for help, names in by_help.items())])


def build_parser(everything: bool) -> argparse.ArgumentParser:
    """Return the parser. With `everything`, its help shows all the options, and not only the everyday ones."""
    description = "Exact, fast feature selection, on a laptop or on Apache Spark."
    parser = _Parser(prog="fsspark", description=description, epilog=EXAMPLES)
    parser.add_argument("--version", action="version", version=f"fsspark {__version__}")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        usage = "[-o OUT]" if name == "demo" else "INPUT... -o OUT" if command.publishes else "OUT"
        usage = "RUN --from SOURCE" if name == "sql" else usage
        subparser = commands.add_parser(
            name,
            help=command.help,
            description=f"{command.help[0].upper()}{command.help[1:]}.",
            usage=f"fsspark {name} {usage} [options]",
            epilog=_epilog(name),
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
        _add_options(subparser, name, everything)
    return parser
