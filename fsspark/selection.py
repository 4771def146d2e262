"""A selection: the chosen features, and all that is needed to apply them, with Spark or without.

A slot is one position in the output vector. A coding says how the cells of a table's column become codes.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any

import pyarrow as pa
from scipy.sparse import csr_matrix

from fsspark.data.memory import as_table, column_names, is_frame
from fsspark.data.names import Header
from fsspark.data.vector_encoders import Slots, VectorEncoder, Vectors
from fsspark.engines.choice import engine_of, is_spark
from fsspark.engines.spark_types import vector_field
from fsspark.errors import InputError, listing, suggestion
from fsspark.files import locate
from fsspark.maths.arrays import to_ipc
from fsspark.messages import in_python
from fsspark.mixed.mixed_vectors import mixed_slots
from fsspark.options import InputOptions, Options
from fsspark.report.page import selection_html, selection_page
from fsspark.stored_json import FORMAT_VERSION, check_version, json_text, load_json
from fsspark.table.coding import Coding
from fsspark.table.column_vectors import ColumnVectors
from fsspark.text.encoder import TermEncoder
from fsspark.text.term_vectors import TermVectors
from fsspark.text.tokens import Tokeniser

_PER_FEATURE = ("scores", "df", "categories", "partners", "idf", "bins")
FROM_SPARKS_LIBSVM = "numFeatures"
"""The key in a column's metadata that shows that Spark's LIBSVM reader made it."""


def _has_strings(documents: Iterable[Any]) -> bool:
    """Return whether any of the documents is a string."""
    return any(isinstance(document, str) for document in documents)


@dataclass(frozen=True, repr=False)
class Selection:
    """The chosen features, best first, and all that is needed to apply them.

    Get one from `fsspark.select`, `fsspark.search`, a run or `Selection.load`. Slot i of a vector is `features[i]`. The
    lists that run beside `features` are empty where they do not apply.

    Attributes
    ----------
    method : str
        The method that chose the features.
    kind : {"text", "tokens", "sparse", "table", "mixed"}
        The input that it applies to. A table with columns of text is "mixed".
    features : list of str
        The names of the terms or columns.
    scores : list of float
        Each feature's score by the method.
    df : list of int
        The number of documents that hold each term, or of rows in which each column is not missing.
    documents : int
        The number of documents or rows that it was selected from.
    categories : list of str
        The category that each term points to.
    partners : list of str
        For the method "mst", the feature that each is most strongly tied to.
    idf, bins, tokeniser, text_columns
        What makes vectors: each term's inverse document frequency, each column's coding, how text is cut into terms,
        and the columns that held the text.
    details : dict
        What the method found on the way, such as the "verdicts" of "auto" on a table.
    tables : dict of pyarrow.Table
        Larger results, such as the "history" of a search. `save` leaves them out.
    about : dict
        What the report says of the data. `save` leaves it out.

    Examples
    --------
    >>> selection = fsspark.select(corpus, k=3)
    >>> selection
    <Selection of 3 by auto: 'refund', 'password', 'parcel'>
    >>> selection.categories
    ['billing', 'login', 'shipping']
    """

    method: str
    kind: str
    """The input that it applies to: text, tokens, sparse, table, or mixed for a table with columns of text."""
    features: list[str]
    scores: list[float]
    df: list[int]
    documents: int
    categories: list[str] = field(default_factory=list)
    """The category that each term points to."""
    partners: list[str] = field(default_factory=list)
    idf: list[float] = field(default_factory=list)
    bins: list[Any] = field(default_factory=list)
    """The Coding of each column; None for a term beside them."""
    tokeniser: Tokeniser = field(default_factory=Tokeniser)
    text_columns: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict, compare=False)
    """What the method found on the way, such as a search's value or term strength's threshold."""
    tables: dict[str, pa.Table] = field(default_factory=dict, compare=False)
    """Larger results, such as the `edges` of a tree or the `history` of a search. A run stores these as Parquet."""
    about: dict[str, Any] = field(default_factory=dict, compare=False)
    """What its report says of the data, as a manifest would. It is not saved."""

    def __post_init__(self) -> None:
        vars(self).update(_fitted=list(self.features), _terms=pa.array(self.features, pa.string()))

    def __len__(self) -> int:
        return len(self.features)

    def __repr__(self) -> str:
        return f"<Selection of {len(self):,} by {self.method}: {listing(self.features, 8)}>"

    def _repr_html_(self) -> str:
        """Return the HTML that a notebook shows for the selection."""
        return selection_html(self.to_json(), self.about)

    def _of(self, names: Iterable[str]) -> "Selection":
        """Return a selection of the named features, with their scores, idf and bins."""
        fitted_features = vars(self)["_fitted"]
        names = list(names)
        place = {name: at for at, name in enumerate(fitted_features)}
        per_feature = {name: getattr(self, name) for name in _PER_FEATURE}
        if any(
            part and (len(part) != len(fitted_features) or not place.keys() >= set(names))
            for part in per_feature.values()
        ):
            raise InputError(
                "The list of features no longer fits their scores. Use `without`, or select with `include`."
            )
        parts: dict[str, Any] = {
            key: part and [part[place[name]] for name in names] for key, part in per_feature.items()
        }
        return replace(self, features=names, **parts)

    def _in_step(self) -> "Selection":
        """Return this selection or, if `features` was changed in place, a copy whose other lists match it."""
        is_in_step = self.features == vars(self)["_fitted"] and {len(self.idf), len(self.bins)} <= {0, len(self)}
        return self if is_in_step else self._of(self.features)

    def first(self, k: int) -> "Selection":
        """Return a new selection of the first k features.

        Parameters
        ----------
        k : int
            How many features to keep.

        Returns
        -------
        Selection
            Its scores, idf and bins are in step with its features.

        Examples
        --------
        >>> selection.first(2).features
        ['refund', 'password']
        """
        return self._of(self.features[:k])

    def without(self, features: str | Iterable[str]) -> "Selection":
        """Return a new selection without some features.

        Parameters
        ----------
        features : str or iterable of str
            The features to drop. Each must be in the selection.

        Returns
        -------
        Selection
            Its scores, idf and bins are in step with its features.

        Examples
        --------
        >>> selection.without("password").features
        ['refund', 'parcel']
        """
        dropped = {features} if isinstance(features, str) else set(features)
        for name in sorted(dropped - set(self.features)):
            raise InputError(f"{name!r} is not in the selection.{suggestion(name, self.features)}")
        return self._of(name for name in self.features if name not in dropped)

    def to_pandas(self) -> Any:
        """Return the features as a table, as in a run's selection.csv.

        Returns
        -------
        pandas.DataFrame
            A row for each feature, with its rank, name, score, df and category, and any stability, verdict or partner.

        Examples
        --------
        >>> selection.to_pandas()[["rank", "feature", "df", "category"]]
           rank   feature  df  category
        0     1    refund  96   billing
        1     2  password  89     login
        2     3    parcel  78  shipping
        """
        return pa.table(self.columns()).to_pandas()

    def columns(self) -> dict[str, list[Any]]:
        """Return the columns of selection.csv, by name."""
        selection = self._in_step()
        columns: dict[str, list[Any]] = {"rank": list(range(1, len(selection) + 1)), "feature": selection.features}
        columns |= {
            "score": selection.scores,
            "df": selection.df,
            "category": selection.categories or [""] * len(selection),
        }
        if stability := self.details.get("stability"):
            columns["stability"] = [stability["shares"][name] for name in selection.features]
        for name, key in (("verdict", "verdicts"), ("alone", "alone")):
            if key in self.details:
                columns[name] = [self.details[key].get(feature) for feature in selection.features]
        return columns | ({"partner": selection.partners} if selection.partners else {})

    @in_python()
    def keep_columns(self, frame: Any) -> Any:
        """Return the selected columns of a table, unchanged. Only a table's selection has columns.

        A group gives its columns, and a column of text is kept if any of its terms is selected.

        Parameters
        ----------
        frame : table
            A pandas, Polars, Arrow or Spark table.

        Returns
        -------
        table
            It is of the same kind as `frame`.

        Examples
        --------
        >>> fsspark.select(table).keep_columns(customers).head(2)
           calls     plan
        0      7   yearly
        1      7  monthly
        """
        if self.kind not in ("table", "mixed"):
            raise InputError("Only a table's selection has columns to keep. For terms, use `vectorise` or `transform`.")
        frame_names = {str(name): name for name in column_names(frame)}
        needed_columns = self.vectors_for(list(frame_names), InputOptions(), "The DataFrame").columns
        names = list(
            dict.fromkeys(
                frame_names[name if name in frame_names else Header(list(frame_names)).source(name)]
                for name in needed_columns
            )
        )
        if is_spark(frame, "DataFrame"):
            from fsspark.engines.spark.frames import quoted

            return frame.select(*map(quoted, names))
        return frame[names] if hasattr(frame, "iloc") else frame.select(names)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the selection's report, as one HTML page that opens offline.

        Parameters
        ----------
        path : path
            The file to create or replace.

        Examples
        --------
        >>> from pathlib import Path
        >>> selection.report("report.html")
        >>> "3 terms selected" in Path("report.html").read_text("utf-8")
        True
        """
        locate(path).write(selection_page(self.to_json(), self.about, self.tables).encode(errors="backslashreplace"))

    @in_python()
    def vectorise(self, documents: Any, values: str | None = None) -> csr_matrix:
        """Turn documents or rows into a sparse matrix of the selected features. This needs no Spark.

        Parameters
        ----------
        documents : list or table
            A list of strings, of lists of tokens, of {index: value} or of {column: cell}; or a pandas, Polars or Arrow
            table.
        values : str, optional
            What the matrix holds: "count", "binary" or "tfidf" for terms, and "codes", "raw" or "woe" for columns. The
            default is the first of each, unless a Spark ML selector was fitted with another.

        Returns
        -------
        scipy.sparse.csr_matrix
            Its shape is (documents, features).

        Examples
        --------
        >>> selection.features
        ['refund', 'password', 'parcel']
        >>> selection.vectorise(["Refund, please: I want a refund", "I lost my password"]).toarray()
        array([[2., 0., 0.],
               [0., 1., 0.]])
        """
        if isinstance(documents, str | Mapping):
            raise InputError("Give a list of documents, not a single one.")
        documents = as_table(documents) if is_frame(documents) and hasattr(documents, "collect") else documents
        if not len(documents):
            return csr_matrix((0, len(self)))
        if "tokenizer" in self.details and not hasattr(documents, "columns") and _has_strings(documents):
            raise InputError(
                f"This selection needs the function {self.details['tokenizer']} to cut text into tokens. Use the "
                "TermVectorizer that holds it, or give lists of tokens."
            )
        if hasattr(documents, "columns"):
            table = as_table(documents)
            return self.by_slot().vectors_for(table.column_names, InputOptions(), "The DataFrame", values).of(table)
        selection = self.by_slot()
        options = InputOptions(text_column=() if self.kind in ("table", "mixed") else ("text",))
        vectors = partial(selection.vectors_for, options=options, file="The input", values=values)
        table = selection.encoders()[0].table_of(documents, lambda names: vectors(names).columns)
        return vectors(table.column_names).of(table)

    @in_python()
    def transform(
        self, frame: Any, values: str | None = None, text: str | Sequence[str] | None = None, output: str = "features"
    ) -> Any:
        """Return a table with a column of vectors added.

        Parameters
        ----------
        frame : table
            A pandas, Polars, Arrow or Spark table.
        values : str, optional
            What the vectors hold, as for `vectorise`.
        text : str or list of str, optional
            The columns of text. The default is those that were fitted.
        output : str, default "features"
            The name of the new column.

        Returns
        -------
        DataFrame
            A Spark DataFrame gains Spark ML vectors. Any other table becomes a pandas one, with a NumPy array in each
            row; `vectorise` gives the same as one sparse matrix.

        Examples
        --------
        >>> selection.transform(tickets, values="binary")[["queue", "features"]].head(3)
              queue         features
        0   billing  [1.0, 0.0, 0.0]
        1     login  [0.0, 1.0, 0.0]
        2  shipping  [0.0, 0.0, 0.0]
        """
        options = Options().updated(text_column=text)
        if not is_spark(frame, "DataFrame"):
            table = as_table(frame)
            if output in table.column_names:
                raise InputError(f"The DataFrame already has a column {output!r}. Name another output column.")
            matrix = self.by_slot().vectors_for(table.column_names, options, "The DataFrame", values).of(table)
            return (frame if hasattr(frame, "iloc") else table.to_pandas()).assign(**{output: list(matrix.toarray())})
        from fsspark.engines.spark.vector_columns import add_expressions, add_vectors
        from fsspark.sql.spark_columns import spark_expressions

        vectors = self.by_slot().vectors_for(frame.columns, options, "The DataFrame", values)
        sources = list(dict.fromkeys(map(Header(frame.columns).source, vectors.columns))) or frame.columns[:1]
        if FROM_SPARKS_LIBSVM in frame.schema[sources[0]].metadata:
            vectors = self.renumbered().vectors_for(frame.columns, options, "The DataFrame", values)
        output_field = vector_field(output, self.features)
        types = {field.name: field.dataType.typeName() for field in frame.schema}
        if self.kind == "table" and (expressions := spark_expressions(self.codings, types, vectors.values)):
            return add_expressions(frame, expressions, output_field)
        return add_vectors(frame, sources, vectors.of, output_field, self.details.get("vector_size"))

    @in_python(keep_columns="keep")
    def to_sql(
        self,
        source: str | Sequence[str],
        dialect: str = "duckdb",
        values: str | None = None,
        keep: str | Sequence[str] = (),
    ) -> str:
        """Return a SELECT that gives the values of `vectorise`, with a column for each feature.

        SQL cannot reproduce terms exactly, so a selection that holds any is refused.

        Parameters
        ----------
        source : str or list of str
            The table to select from, as a dotted name or as the parts of its name.
        dialect : {"duckdb", "spark", "postgres"}, default "duckdb"
            The SQL to write.
        values : {"codes", "raw", "woe"}, optional
            What the columns hold, as for `vectorise`.
        keep : str or list of str, optional
            Further columns to pass through, such as a key.

        Returns
        -------
        str

        Examples
        --------
        >>> import duckdb, pyarrow
        >>> query = fsspark.select(table).to_sql("customers", values="codes", keep="region")
        >>> result = duckdb.connect().register("customers", pyarrow.table(customers)).sql(query)
        >>> result.columns
        ['region', 'calls', 'plan']
        >>> result.limit(2).fetchall()
        [('north', 7, 1), ('north', 7, 0)]
        """
        from fsspark.sql.queries import select

        selection = self._in_step()
        if terms := [name for at, name in enumerate(selection.features) if not (selection.bins and selection.bins[at])]:
            raise InputError(f"SQL cannot reproduce {terms[0]!r} exactly: it is a term. Leave it out of the selection.")
        if values is not None and values not in (allowed := ColumnVectors(selection.codings).values):
            raise InputError(f"--values cannot be {values!r} for this selection: use one of {listing(allowed)}.")
        parts = source.split(".") if isinstance(source, str) else list(source)
        kept_columns = [keep] if isinstance(keep, str) else list(keep)
        return select(selection.codings, parts, dialect, self.check_values(values), kept_columns)

    def renumbered(self) -> "Selection":
        """Return the selection for vectors from Spark's LIBSVM reader, which takes 1 from each of a file's indices."""
        if self.details.get("numbering") != "libsvm":
            return self
        return self._renamed(lambda name: str(int(name) - 1))

    def by_slot(self) -> "Selection":
        """Return the selection with each slot's index in place of its name, if it was fitted on named slots."""
        return self._renamed(lambda name: str(self.details["slots"][name])) if "slots" in self.details else self

    def _renamed(self, new_name: Callable[[str], str]) -> "Selection":
        """Return the selection with `new_name` applied to the name of each term or column, also within groups."""

        def renamed(coding: Coding) -> Coding:
            """Return the coding with its column, or each of its members, renamed."""
            members = tuple(map(renamed, coding.members))
            return replace(coding, members=members) if members else replace(coding, name=new_name(coding.name))

        selection = self._in_step()
        bins = [*map(renamed, selection.bins)]
        details = {key: value for key, value in self.details.items() if key != "slots"}
        features = [coding.name for coding in bins] or [*map(new_name, selection.features)]
        return replace(selection, features=features, bins=bins, details=details)

    @property
    def codings(self) -> list[Coding]:
        """Return the codings of the features that are columns."""
        return [coding for coding in self._in_step().bins if coding]

    @property
    def inputs(self) -> list[str]:
        """Return the names of the features, with each group of a table replaced by its columns."""
        return (
            [column.name for coding in self.codings for column in coding.inputs]
            if self.kind == "table"
            else self.features
        )

    def encoders(self) -> list[VectorEncoder]:
        """Return the encoders, each of which makes some slots of a vector from some of the input's columns."""
        return self._slots().encoders

    def _slots(self) -> Slots:
        """Return the encoders that fill a vector, and where in the vector their outputs go."""
        selection = self._in_step()
        if self.kind == "table":
            return Slots([ColumnVectors(selection.codings)])
        if self.kind == "mixed":
            return mixed_slots(selection.features, selection.codings, selection.idf, self.tokeniser, self.text_columns)
        terms = TermEncoder(self.tokeniser, vars(selection)["_terms"])
        return Slots([TermVectors(self.kind, terms, selection.idf, tuple(self.text_columns))])

    def vectors_for(
        self, names: Sequence[str], options: InputOptions, file: str, values: str | None = None, fixed: bool = True
    ) -> Vectors:
        """Return what makes vectors of an input with these column names: the encoders, each with its columns.

        `file` is what an error calls the input.
        """
        encoders, places = self._slots()
        encoders = [
            replace(encoder, fixed=fixed) if isinstance(encoder, ColumnVectors) else encoder for encoder in encoders
        ]
        parts = [(encoder, encoder.columns_in(names, options, file, fixed)) for encoder in encoders]
        return Vectors(parts, self.check_values(values), places)

    def check_values(self, values: str | None) -> str:
        """Return `values`, or this selection's default for None. Raise InputError if it cannot give those."""
        allowed = [name for encoder in self.encoders() for name in encoder.values]
        allowed += TermVectors.values if self.kind == "mixed" else ()
        if values is not None and values not in allowed:
            raise InputError(
                f"--values cannot be {values!r} for this selection: use one of {listing(dict.fromkeys(allowed))}."
            )
        return values or str(self.details.get("values", allowed[0]))

    def __getstate__(self) -> dict[str, Any]:
        """Return what selection.json holds, with `tables` and `about`, as plain values that name no other class."""
        tables = {name: to_ipc(table).to_pybytes() for name, table in self.tables.items()}
        return {"format_version": FORMAT_VERSION, "saved": self.to_json(), "tables": tables, "about": self.about}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "format_version" in state:  # version 0.2 pickled the fields themselves
            check_version("The pickled selection", state["format_version"])
            tables = state["tables"]
            if state["format_version"] >= 5:  # earlier ones pickled Arrow's tables themselves
                tables = {name: pa.ipc.open_stream(data).read_all() for name, data in tables.items()}
            state = vars(self.from_json(state["saved"])) | {"tables": tables, "about": state["about"]}
        vars(self).update(state)

    def to_json(self) -> dict[str, Any]:
        """Return the content of selection.json: every field but `tables` and `about`."""
        selection = self._in_step()
        values = {
            entry.name: getattr(selection, entry.name)
            for entry in fields(self)
            if entry.name not in ("tables", "about")
        }
        return values | {
            "bins": [coding and coding.to_json() for coding in selection.bins],
            "tokeniser": self.tokeniser.to_json(),
        }

    def save(self, path: str | os.PathLike[str], spark: Any = None) -> None:
        """Write the selection as JSON, in the form of a run's selection.json.

        Parameters
        ----------
        path : path
            The file to create or replace.
        spark : SparkSession, optional
            It is needed only for a file system that only Spark can reach.

        Examples
        --------
        >>> selection.save("selection.json")
        >>> fsspark.Selection.load("selection.json") == selection
        True
        """
        engine_of(spark).locate(path).write(self.to_text().encode())

    def to_text(self) -> str:
        """Return the text of selection.json."""
        return json_text(self.to_json(), indent=None)

    @classmethod
    def load(cls, path: str | os.PathLike[str], spark: Any = None) -> "Selection":
        """Read a selection from the file that `save`, a run or a saved Spark ML model wrote.

        Parameters
        ----------
        path : path
            The selection.json.
        spark : SparkSession, optional
            It is needed only for a file system that only Spark can reach.

        Returns
        -------
        Selection

        Examples
        --------
        >>> selection.save("selection.json")
        >>> fsspark.Selection.load("selection.json").features
        ['refund', 'password', 'parcel']
        """
        file = engine_of(spark).locate(path)
        parts = [part for part in file.children() if part.name.startswith("part-")]  # as Spark Connect saves a model's
        return cls.from_json(load_json(parts[0] if parts else file))

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Selection":
        """Return the selection that `to_json` described."""
        bins = [coding and Coding.from_json(coding) for coding in saved["bins"]]
        tokeniser = Tokeniser.from_json(saved["tokeniser"])
        values = {key: part for key, part in saved.items() if key != "format_version"}
        return replace(cls(**values), bins=bins, tokeniser=tokeniser)
