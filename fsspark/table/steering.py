"""From --include and --ban, as a person writes them, to a table's columns."""

from collections.abc import Sequence

from fsspark import journal
from fsspark.data.names import Header
from fsspark.data.steering import apart, listed
from fsspark.errors import listing, suggestion
from fsspark.options import SteeringOptions


def steered_columns(options: SteeringOptions, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the included and the banned columns, as the table spells them."""
    header = Header(names)
    included = listed(options.include, "--include")
    banned = listed(options.ban, "--ban")
    for name in included:
        if header.find(name) is None:
            raise header.lacks("The table", name, "--include")
    if absent_names := [name for name in banned if header.find(name) is None]:
        journal.warn(
            f"--ban names {listing(absent_names)}, which the table does not have.{suggestion(absent_names[0], names)}"
        )
    banned = [*filter(None, map(header.find, banned)), *(name for name in names if name in options.left_out)]
    return apart(list(filter(None, map(header.find, included))), banned)
