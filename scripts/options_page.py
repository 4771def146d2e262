"""Prints docs/options.md from the declarations of the options. `scripts/docs` writes it."""

from fsspark.cli.parser import TITLES
from fsspark.methods.registry import methods_that_take
from fsspark.options import COMMA_LISTS, GROUPS, SPECS, flag

HEAD = """# Options

This page is written by `scripts/docs`, from the declarations in `fsspark/options.py`.

Each option is a flag, a key of a [configuration file](commands.md#options), a Python keyword and a Param of Spark ML.
So `--min-df` is `min-df` in a file, `min_df=` in Python and `minDf` in Spark ML. On the command line, a list is
written `a,b,c`.
"""


def _row(name: str) -> str:
    spec = SPECS[name]
    flags = ", ".join(f"`{own}`" for own in (spec.short, flag(name)) if own)
    meaning = spec.help[0].upper() + spec.help[1:] if spec.group != "model" else spec.help
    if spec.group == "method":
        meaning = f"For {', '.join(f'`{method}`' for method in methods_that_take(name))}: {spec.help}"
    if spec.choices:
        meaning += f". One of {', '.join(f'`{choice}`' for choice in spec.choices)}"
    meaning += ". A list" if name in COMMA_LISTS else ". May be repeated" * spec.many
    default = "" if spec.kind is bool or spec.default in (None, ()) else str(spec.default).removesuffix(".0")
    return "| " + " | ".join([flags, meaning.replace("\\", "\\\\").replace("*", "\\*"), default]) + " |"


def page() -> str:
    """Return the page, with a table for each group of options."""
    sections = [HEAD]
    for group in dict.fromkeys([*GROUPS["select"], *(own for groups in GROUPS.values() for own in groups), "run"]):
        commands = [f"`{command}`" for command, groups in GROUPS.items() if group in groups]
        heading = [f"## {TITLES.get(group, group).capitalize()}", ""]
        heading += [f"These apply to {', '.join(commands)}.", ""] if commands else []
        rows = [_row(name) for name, spec in SPECS.items() if spec.group == group]
        sections.append("\n".join([*heading, "| Flag | Meaning | Default |", "| --- | --- | --- |", *rows, ""]))
    return "\n".join(sections)


if __name__ == "__main__":
    print(page(), end="")
