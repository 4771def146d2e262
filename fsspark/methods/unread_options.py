"""Refusing an option that nothing would read, since the user would believe that it had worked."""

from dataclasses import replace

from fsspark.data.corpus import Corpus
from fsspark.data.readers.formats import FORMAT_OPTIONS, FORMATS
from fsspark.errors import InputError, listing
from fsspark.input_kinds import kind_for
from fsspark.methods.evaluation.comparison import methods_of
from fsspark.methods.evaluation.confusion import WRAPPER_MEASURES
from fsspark.methods.registry import METHODS, methods_that_take
from fsspark.methods.search.request import OWN_OPTIONS, settled
from fsspark.methods.selecting import method_name
from fsspark.options import GROUPS, SPECS, Options, flag

ALWAYS_READ = ("memory",)
NEEDS = {"correction": "p_value", "window_by": "window"}
BINARY_FORMATS = {"parquet", "orc", "xlsx", "xls"}


def check_request(command: str, options: Options) -> None:
    """Refuse a method or a search that makes no sense, and then any option that was given in vain."""
    faults = _of_the_command(command, options)
    faults |= {} if command == "transform" else unread_by_the_kind(options)  # the selection decides its kind
    if "select" in GROUPS[command]:
        method = options.method or (kind_for(options).counted_method if command == "rescore" else None)
        faults |= unread_by_methods([method_name(replace(options, method=method))], options)
    elif command == "evaluate":
        faults |= unread_by_methods(methods_of(options), options, judged=True)
        faults |= unread_with_a_test_set(options) if options.test else {}
    elif command == "search":
        faults |= _of_the_search(settled(options))
    refuse(faults, options)


def suits_a_table(command: str, options: Options) -> bool:
    """Return whether a request for terms would do for a table too, and the user has not said which is meant."""
    if options.table is not None or options.min_df > 2 or options.max_df < 1 or options.drop_top:
        return False
    try:
        check_request(command, replace(options, table=True, text_column=()))
    except InputError:
        return False
    of_terms = options.values in ("binary", "tfidf") or options.value("term_frequency")
    return not of_terms and options.value("weight") == "mi"


def check_reading(corpus: Corpus) -> None:
    """Refuse an option of a format that the input does not have."""
    read_by_a_test_set = {"encoding"} if corpus.options.test else set()
    refuse(
        {name: why for name, why in unread_by_formats(corpus).items() if name not in read_by_a_test_set}, corpus.options
    )


def unread_by_formats(corpus: Corpus) -> dict[str, str]:
    """Return, for each option that none of the input's formats reads, the reason why."""
    formats = {piece.format for piece in corpus.listing.pieces}
    if corpus.listing.roots and not formats:
        return {}
    unread_options = FORMAT_OPTIONS.difference(*(FORMATS[format].options for format in formats))
    unread_options |= {"encoding"} if formats <= BINARY_FORMATS else set()
    return dict.fromkeys(unread_options, f"does not apply to {' or '.join(sorted(formats)) or 'a DataFrame'}")


def refuse(faults: dict[str, str], options: Options) -> None:
    """Raise InputError if the user gave one of these options, unless as False. `faults` has the reason for each."""
    for name in sorted(options.given & faults.keys()):
        if options.value(name) is not False:
            raise InputError(f"{flag(name)}{' (or --model)' * (name == 'classifier')} {faults[name]}. Drop it.")


def _of_the_command(command: str, options: Options) -> dict[str, str]:
    """Return, for each option that the command does not read or that lacks its companion, the reason why."""
    others = {name for name, spec in SPECS.items() if spec.group not in (*GROUPS[command], "run")}
    faults = dict.fromkeys(others.difference(ALWAYS_READ), f"does not apply to {command}")
    return faults | {name: f"needs {flag(other)}" for name, other in NEEDS.items() if options.value(other) is None}


def unread_by_the_kind(options: Options) -> dict[str, str]:
    """Return, for each option that this kind of input does not read, the reason why."""
    kind = kind_for(options)
    return dict.fromkeys(kind.unread(options), f"does not apply to {kind.name}: {kind.hint}")


def unread_by_methods(names: list[str], options: Options, judged: bool = False) -> dict[str, str]:
    """Return, for each option that none of these methods reads, the reason why.

    Where the methods are `judged` by a model, that model reads the options for models and folds.
    """
    groups = ("method",) if judged else ("method", "model")
    optional_names = ["candidates", *(name for name, spec in SPECS.items() if spec.group in groups)]
    faults = {
        option: f"applies to {listing(methods_that_take(option), 99)}, not to {listing(names)}"
        for option in optional_names
        if not any(METHODS[name].takes(option) for name in names)
    }
    if options.value("similarity") is not None:
        faults["related"] = "chooses the similarity, which --similarity already gives"
    return faults | ({"tree": "does not apply to evaluate"} if judged else {})


def unread_with_a_test_set(options: Options) -> dict[str, str]:
    """Return --folds with the reason why a test set leaves it unread, unless a method has folds of its own."""
    if any(METHODS[name].takes("folds") for name in methods_of(options)):
        return {}
    return {"folds": "does not apply where there is a test set"}


def _of_the_search(options: Options) -> dict[str, str]:
    """Return, for each option that this search's strategy or measure does not read, the reason why."""
    faults = {
        name: f"belongs to --strategy {' or '.join(readers)}, not {options.strategy}"
        for name, readers in OWN_OPTIONS.items()
        if options.strategy not in readers
    }
    if options.measure[0] not in WRAPPER_MEASURES:
        for name in ("classifier", "classifier_option", "folds"):
            faults[name] = f"needs a --measure that uses a model: {listing(WRAPPER_MEASURES)}"
    if options.metric not in options.measure:
        faults["metric"] = "is replaced by --measure"
    return faults
