"""Telling the user what the screens found, and what looks doubtful in the columns that are left.

A screen is a check that leaves a column out or suspects it.
"""

from collections.abc import Collection

from fsspark import journal
from fsspark.errors import listing
from fsspark.table.profiles import ColumnProfile
from fsspark.table.screens import Finding


def announce(findings: dict[str, Finding], columns: Collection[ColumnProfile], takes_codes: bool) -> None:
    """Report what the screens found. `takes_codes` is whether the method itself takes whole numbers as categories."""
    by_screen: dict[str, list[str]] = {}
    for name, finding in sorted(findings.items()):
        by_screen.setdefault(finding.screen, []).append(name)
    for name in by_screen.pop("leak", [])[:5]:
        journal.warn(
            f"Column {name!r} may be a leak: it {findings[name].detail}. It is kept. "
            "If it is not known when you predict, leave it out with --exclude.",
            first=True,
        )
    for name in by_screen.pop("subject", [])[:5]:
        journal.warn(
            f"Column {name!r} may name a subject: {findings[name].detail}. If so, pass it to "
            "--group-column, or any trait of a subject will seem to tell the label.",
            first=True,
        )
    for kind, names in by_screen.items():
        journal.note(f"Left out {listing(names, 6)} ({findings[names[0]].reason if len(names) == 1 else kind}).")

    kept_columns = {
        profile.name: profile
        for profile in columns
        if profile.name not in findings or not findings[profile.name].leaves_out
    }
    if codes := listing(name for name, column in kept_columns.items() if column.are_codes):
        if takes_codes:
            journal.note(f"The whole numbers in {codes} tell far more as categories, and are taken so.")
        else:
            journal.warn(
                f"The whole numbers in {codes} tell far more as categories. If they are codes, pass --categorical."
            )
    if with_sentinels := [column for column in kept_columns.values() if column.sentinels]:
        journal.note(
            f"In {listing(column.name for column in with_sentinels)}, a repeated number such as "
            f"{with_sentinels[0].sentinels[0]:g} lies far from all the others. "
            "It is taken as a value of its own, not as an amount."
        )
    if with_lookalikes := [column for column in kept_columns.values() if column.alike]:
        journal.warn(
            f"Some values in {listing(column.name for column in with_lookalikes)} are nearly the same, such as "
            f"{listing(with_lookalikes[0].alike)}. They are counted apart: correct them if they mean one thing."
        )
