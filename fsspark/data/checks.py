"""What a whole pass over the input shows to be wrong with it."""

from collections.abc import Iterable

from fsspark import journal
from fsspark.data.labels import LabelForm
from fsspark.data.names import LABEL_NAMES, Header
from fsspark.data.records import ReadLog
from fsspark.data.spelling import fold_label, lookalikes
from fsspark.data.totals import Totals
from fsspark.errors import InputError, listing
from fsspark.options import InputOptions


def check_records(log: ReadLog, documents: int) -> None:
    """Report the log's warnings and rejections, and raise if there are no documents or the inputs disagree."""
    for warning in sorted(log.warnings.values()):
        journal.warn(warning)
    for note in sorted(log.notes):
        journal.note(note)
    reasons = ", ".join(f"{reason} {count:,}" for reason, count in sorted(log.rejected.items()))
    if not documents:
        cause = f"every record was rejected ({reasons})" if reasons else "check the path, --format and --sample"
        raise InputError(f"The input holds no documents: {cause}.")
    if reasons:
        journal.warn(f"Rejected {log.rejected.total():,} record(s): {reasons}. See rejected.json in the run.")
    if len(log.kinds) > 1:
        raise InputError(f"The inputs mix {' and '.join(sorted(log.kinds))}. Give inputs of one kind.")
    if len(log.headers) > 1:
        (first, names), (second, others) = sorted(log.headers.items())
        differences = listing(sorted(set(names) ^ set(others)))
        raise InputError(f"{first} and {second} differ in their columns: {differences}. Rename or --exclude them.")


def check_columns(log: ReadLog, options: InputOptions, categorical: Iterable[str]) -> None:
    """Raise if a column that --label-column, --label-columns, --exclude or --categorical names does not exist."""
    header = Header(sorted(log.columns))
    named_columns = [(options.label_column, "--label-column")] + [(name, "--exclude") for name in options.exclude]
    named_columns += [(name, "--label-columns") for name in options.label_columns]
    for name, flag in named_columns + [(name, "--categorical") for name in categorical]:
        if name is not None and log.columns and header.find(name) is None:
            raise header.lacks("The input", name, flag)


def check_labels(log: ReadLog, totals: Totals, options: InputOptions) -> None:
    """Raise if the labels are of no use to a method that needs them, and warn of those that look mistaken."""
    for file, names in log.unlabelled.items():
        raise Header(names).lacks(file, options.label_column or LABEL_NAMES[0], "--label-column")
    if len(log.label_columns) > 1:
        column_names = listing(sorted(log.label_columns))
        raise InputError(
            f"Records differ in which label column they have: {column_names}. Choose one with --label-column."
        )
    if not totals.labelled:
        raise InputError(
            f"No document has a label; the columns are {listing(sorted(log.columns))}. "
            "Name the labels with --label-column, or use a method that needs none: df, mst, pil or term-strength."
        )
    if len(totals.sizes) == 1 and totals.weights:
        raise InputError(f"Only one class, {listing(totals.sizes)}, has any weight. Check --weight-column.")
    if len(totals.sizes) == 1:
        raise InputError(f"There is only one class, {listing(totals.sizes)}. Check --label-column: two are needed.")
    if labels_look_like_identifiers(totals):
        raise InputError(
            f"There are {len(totals.sizes):,} different labels on {totals.labelled:,} documents, so the label column "
            "is probably an identifier. Name the right one with --label-column or, for a quantity, "
            "pass --target numeric."
        )
    if totals.unlabelled:
        journal.warn(f"Left out {totals.unlabelled:,} document(s) that have no label.")
    if options.fold_labels is None and (similar_labels := lookalikes(totals.categories)):
        journal.warn(f"Some labels are nearly the same: {listing(similar_labels)}. --fold-labels merges them.")
    spellings = {fold_label(name): name for name in totals.categories}
    numbered_from_0 = (
        "0" in spellings and len(spellings) > 2 and all(name.isdigit() for name in spellings.keys() - {"-1"})
    )
    for name in map(spellings.get, sorted(spellings.keys() & {"na", "n/a", "null", "nan", *["-1"] * numbered_from_0})):
        journal.warn(f"The label {name!r} is counted as a class. If it means no label, pass --unlabelled={name}.")
    if LabelForm.of(log.label_shapes).indicators:
        journal.note(
            "The labels are lists of 0 and 1, so they are read as indicators. Each class is a position, from 0."
        )


def labels_look_like_identifiers(totals: Totals) -> bool:
    """Return whether there are at least 100 labelled rows, and 80% of them have a label of their own."""
    singletons = sum(size == 1 for size in totals.sizes.values())
    return totals.labelled >= 100 and singletons >= 0.8 * max(totals.labelled, len(totals.sizes))


def has_classes(totals: Totals) -> bool:
    """Return whether at least two classes have rows, or weight, and the labels do not look like identifiers."""
    return len(+totals.weights.by_class if totals.weights else totals.sizes) > 1 and not labels_look_like_identifiers(
        totals
    )
