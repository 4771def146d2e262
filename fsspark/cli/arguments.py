"""From flags and a TOML file to a request."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fsspark.cli.parser import COMMANDS, build_parser, options_of
from fsspark.errors import InputError, listing, suggestion
from fsspark.options import COMMA_LISTS, SPECS, Options, flag

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


class Request(NamedTuple):
    """What the command line asks for: a command, its inputs, the folder of runs, and the options."""

    command: str
    inputs: list[str]
    out: str
    options: Options


def _typed(name: str, value: Any) -> Any:
    """Convert a flag's text to its option's type. What does not convert is left for the option to refuse."""
    if isinstance(value, list):
        return [_typed(name, item) for text in value for item in (text.split(",") if name in COMMA_LISTS else [text])]
    try:
        return None if value is None else SPECS[name].kind(value.strip() if name in COMMA_LISTS else value)
    except ValueError:
        return value


def read_config(path: str) -> dict[str, Any]:
    """Return the values in a TOML file, by option name. An unknown key is refused."""
    try:
        config = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the configuration {path}: {error}.") from None
    known_keys = [*SPECS, "input", "output"]
    config = {key.replace("-", "_"): value for key, value in config.items()}
    for key in config:
        if key not in known_keys:
            hint = suggestion(key.replace("_", "-"), (name.replace("_", "-") for name in known_keys))
            raise InputError(f"{path} has the unknown key {key.replace('_', '-')!r}.{hint}")
    for name in COMMA_LISTS:
        if isinstance(config.get(name), str):
            config[name] = _typed(name, [config[name]])
    return config


def _hint(unknown: str, command: str) -> str:
    """Return a sentence that names the commands which take this flag, or else the nearest flag of this command."""
    takers = [other for other in COMMANDS if unknown in map(flag, options_of(other))]
    return f" It is for {listing(takers)}." if takers else suggestion(unknown, map(flag, options_of(command)))


def parse(arguments: Sequence[str]) -> Request:
    """Return the request that the arguments make, with the flags laid over any configuration file."""
    if arguments and not arguments[0].startswith("-") and arguments[0] not in COMMANDS:
        raise InputError(
            f"There is no command {arguments[0]!r}.{suggestion(arguments[0], COMMANDS)} See `fsspark --help`."
        )
    parser = build_parser(everything="--help-all" in arguments)
    parsed, extra_words = parser.parse_known_args(arguments or ["--help"])
    values = vars(parsed)
    command = parsed.command
    for word in extra_words:
        if word.startswith("-") or not COMMANDS[command].publishes or command == "demo":
            hint = _hint(word.partition("=")[0], command)
            raise InputError(f"`fsspark {command}` does not take {word}.{hint} See `fsspark {command} --help-all`.")
    config = read_config(parsed.config) if parsed.config else {}
    inputs = config.pop("input", [])
    out = config.pop("output", None)
    inputs = (values.get("input") or []) + extra_words or (inputs if COMMANDS[command].publishes else [])
    inputs = inputs if isinstance(inputs, list) else [inputs]
    out = values.get("folder") or parsed.output or out or ("fsspark-demo" if command == "demo" else None)
    if not inputs and command != "demo" and COMMANDS[command].publishes:
        raise InputError(f"Name the input: fsspark {command} INPUT... -o OUT")
    if not out:
        raise InputError("Name the folder of runs with -o OUT.")
    if not all(isinstance(path, str) and path for path in (*inputs, out)):
        raise InputError("Each input and the output must be a path.")
    options = Options().updated(**{name: config[name] for name in options_of(command) if name in config}).as_defaults()
    flags = {name: _typed(name, values[name]) for name in options_of(command)}
    flags["conf"] = flags["conf"] and [*options.conf, *flags["conf"]]
    return Request(command, inputs, out, options.updated(**flags))
