"""What a whole pass over the input shows to be wrong with it."""

from fsspark import journal
from fsspark.core.tally import Totals
from fsspark.core.words import lookalikes
from fsspark.errors import InputError, listing
from fsspark.options import Options
from fsspark.readers.layout import LABEL_NAMES, Header
from fsspark.readers.records import Audit


def check_records(audit: Audit, documents: int) -> None:
    for warning in sorted(audit.warnings.values()):
        journal.warn(warning)
    reasons = ", ".join(f"{reason} {count:,}" for reason, count in sorted(audit.rejected.items()))
    if not documents:
        cause = f"every record was rejected ({reasons})" if reasons else "check the path, --format and --sample"
        raise InputError(f"The input holds no documents: {cause}.")
    if reasons:
        journal.warn(f"Rejected {audit.rejected.total():,} record(s): {reasons}. See rejected.json in the run.")
    if len(audit.kinds) > 1:
        raise InputError(f"The inputs mix {' and '.join(sorted(audit.kinds))}. Give inputs of one kind.")
    if len(audit.headers) > 1:
        (first, names), (second, others) = sorted(audit.headers.items())
        odd = listing(sorted(set(names) ^ set(others)))
        raise InputError(f"{first} and {second} differ in their columns: {odd}. Rename or --exclude them.")


def check_columns(audit: Audit, options: Options) -> None:
    """Every column that an option names must exist."""
    header = Header(sorted(audit.columns))
    named = [(options.label_column, "--label-column")] + [(name, "--exclude") for name in options.exclude]
    for name, flag in named + [(name, "--categorical") for name in options.categorical]:
        if name is not None and audit.columns and header.find(name) is None:
            raise header.lacks("The input", name, flag)


def check_labels(audit: Audit, totals: Totals, options: Options) -> None:
    """For methods that need labels."""
    for file, names in audit.unlabelled.items():
        raise Header(names).lacks(file, options.label_column or LABEL_NAMES[0], "--label-column")
    if len(audit.label_columns) > 1:
        found = listing(sorted(audit.label_columns))
        raise InputError(f"Records differ in which label column they have: {found}. Choose one with --label-column.")
    if not totals.labelled:
        raise InputError(
            f"No document has a label; the columns are {listing(sorted(audit.columns))}. "
            "Name the labels with --label-column, or use a method that needs none: df, mst, pil or term-strength."
        )
    if len(totals.sizes) == 1:
        raise InputError(f"There is only one class, {listing(totals.sizes)}. Check --label-column: two are needed.")
    if labels_look_like_identifiers(totals):
        raise InputError(
            f"There are {len(totals.sizes):,} different labels on {totals.labelled:,} documents, so the label column "
            "is probably an identifier. Name the right one with --label-column."
        )
    if totals.unlabelled:
        journal.warn(f"Left out {totals.unlabelled:,} document(s) that have no label.")
    if alike := lookalikes(totals.categories):
        journal.warn(
            f"Some labels are nearly the same: {listing(alike)}. --fold-labels merges cases and Unicode forms."
        )


def labels_look_like_identifiers(totals: Totals) -> bool:
    lone = sum(size == 1 for size in totals.sizes.values())
    return totals.labelled >= 100 and lone >= 0.8 * max(totals.labelled, len(totals.sizes))


def has_classes(totals: Totals) -> bool:
    return len(totals.sizes) > 1 and not labels_look_like_identifiers(totals)
