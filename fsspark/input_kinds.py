"""Terms, tables, and tables with text: how each is read, and the defaults that suit it. Nothing above asks which."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from fsspark import journal
from fsspark.data.corpus import Corpus
from fsspark.data.dataset import Dataset
from fsspark.data.layout import Layout
from fsspark.mixed.dataset import read_mixed
from fsspark.options import SPECS, Options
from fsspark.table.dataset import read_table
from fsspark.text.amounts import holds_amounts
from fsspark.text.dataset import read_text


@dataclass(frozen=True)
class Kind:
    """One kind of input: how it is read, and the defaults that suit it."""

    name: str
    read: Callable[[Corpus], Dataset]
    unread: Callable[[Options], set[str]]
    """Returns the names of the options that mean nothing to this kind."""
    hint: str
    """What to tell a user who asks for something that belongs to another kind."""
    default_method: Callable[[Options], str]
    counted_method: str | None
    """The default method where only counts may be read: for stored counts, and for `rescore`."""
    unlabelled_method: str | None
    """What `auto` stands for where there is no label."""
    compared_methods: tuple[str, ...]
    compared_sizes: tuple[int, ...]
    cuts_by_chance: bool
    """Whether it takes -k auto."""
    search_measure: str | None
    """The default measure of a subset search, or None where this kind has no search."""
    search_candidates: int | None
    """How many features a search chooses among by default, or None for all."""
    one_feature_predicts: bool
    """Whether a model of a single feature can beat a guess, so that a greedy search has somewhere to start."""
    held_out_model: str | None
    """The model that tests a subset that was found without one. None means the model that a search would use."""


def _of_groups(*groups: str) -> set[str]:
    """Return the names of the options in these groups."""
    return {name for name, spec in SPECS.items() if spec.group in groups}


def _unread_by_terms(options: Options) -> set[str]:
    """Return the table options that terms do not read.

    A few are read after all where there is a numeric target, times or weights, which are parsed as a table's are.
    """
    has_numbers = options.target == "numeric" or options.time_column or options.weight_column
    return _of_groups("table") - ({"missing", "decimal", "date_format", "bins"} if has_numbers else set())


def _method_of_tables(options: Options) -> str:
    """Return a table's default method: `ig` if a threshold, a p-value or --adjust is given, and else `auto`."""
    return "ig" if options.threshold is not None or options.p_value is not None or options.value("adjust") else "auto"


TERMS = Kind(
    name="terms",
    read=read_text,
    unread=_unread_by_terms,
    hint="it needs --table",
    default_method=lambda options: "auto" if options.threshold is None else "ig-round-robin",
    counted_method="ig-round-robin",
    unlabelled_method=None,
    compared_methods=("auto", "ig-round-robin"),
    compared_sizes=(30, 100, 300, 1000, 3000),
    cuts_by_chance=False,
    search_measure="f1-micro",
    search_candidates=1000,
    one_feature_predicts=False,
    held_out_model=None,
)
TABLES = Kind(
    name="tables",
    read=read_table,
    unread=lambda _: _of_groups("tokens", "limits") | {"examples"},
    hint="it is for text",
    default_method=_method_of_tables,
    counted_method=None,
    unlabelled_method="rebuild",
    compared_methods=("auto", "ig", "mrmr", "jmi"),
    compared_sizes=(1, 2, 3, 5, 10, 20, 50, 100, 300, 1000),
    cuts_by_chance=True,
    search_measure="inconsistency",
    search_candidates=None,
    one_feature_predicts=True,
    held_out_model="trees",
)
MIXED = replace(
    TABLES,
    name="tables with text",
    read=read_mixed,
    unread=lambda _: set(),
    hint="drop --table or --text-column",
    unlabelled_method=None,
    compared_methods=("auto", "ig"),
    compared_sizes=(10, 30, 100, 300, 1000),
    search_measure=None,
)


def kind_for(options: Options) -> Kind:
    """Return the kind of input that the options ask for: terms, a table, or a table with text."""
    return TERMS if not options.table else MIXED if options.text_column else TABLES


def dataset_of(corpus: Corpus, options: Options, takes_either: bool = False, selects: bool = False) -> Dataset:
    """Read the corpus as the kind of dataset that the options ask for.

    If the caller `takes_either` kind, sparse features that hold amounts are read again as a table. The dataset's
    options then say so. Where the caller `selects` by `auto`, which needs each document's terms again, those are kept
    as they are counted.
    """
    by_auto = kind_for(options) is TERMS and (options.method or TERMS.default_method(options)) == "auto"
    corpus = replace(corpus, keeps_tokens=selects and by_auto)
    data = kind_for(options).read(replace(corpus, options=options))
    if data.content == "sparse" and takes_either and (as_table := table_options(data.corpus, data.log.columns)):
        return TABLES.read(replace(corpus, options=as_table))
    return data


def table_options(corpus: Corpus, columns: Collection[str]) -> Options | None:
    """Return the options that read these sparse features as a table, or None if they do not hold amounts."""
    options = corpus.options
    if not holds_amounts(corpus):
        return None
    journal.note(
        "The sparse values are amounts, so they are read as a table. To count their presence, pass --no-table."
    )
    needed_columns = Layout.of(sorted(columns), options, "The input", fixed=False).columns()
    return replace(options, table=True, text_column=(), exclude=tuple(sorted(set(columns).difference(needed_columns))))
