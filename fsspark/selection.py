"""A selection: the chosen features, and all that is needed to apply them, with Spark or without."""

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
"""In the metadata of the column that Spark's LIBSVM reader makes."""


def _has_strings(documents: Iterable[Any]) -> bool:
    return any(isinstance(document, str) for document in documents)


@dataclass(frozen=True, repr=False)
class Selection:
    """Slot i of a vector is features[i]. The lists that run beside `features` are empty where they do not apply.

    >>> selection = fsspark.select(fsspark.read("tickets.csv"), k=500)
    >>> matrix = selection.vectorise(["My card was charged twice"], values="tfidf")
    """

    method: str
    kind: str
    """What it applies to: text, tokens, sparse, table, or mixed for a table with columns of text."""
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
    """Such as the `edges` of a tree, or the `history` of a search. A run stores these as Parquet."""
    about: dict[str, Any] = field(default_factory=dict, compare=False)
    """What its report says of the data, as a manifest would. It is not saved."""

    def __post_init__(self) -> None:
        vars(self).update(_fitted=list(self.features), _terms=pa.array(self.features, pa.string()))

    def __len__(self) -> int:
        return len(self.features)

    def __repr__(self) -> str:
        return f"<Selection of {len(self):,} by {self.method}: {listing(self.features, 8)}>"

    def _repr_html_(self) -> str:
        return selection_html(self.to_json(), self.about)

    def _of(self, names: Iterable[str]) -> "Selection":
        """A selection of the named features, with their scores, idf and bins."""
        fitted = vars(self)["_fitted"]
        names = list(names)
        place = {name: at for at, name in enumerate(fitted)}
        beside = {name: getattr(self, name) for name in _PER_FEATURE}
        if any(part and (len(part) != len(fitted) or not place.keys() >= set(names)) for part in beside.values()):
            raise InputError(
                "The list of features no longer fits their scores. Use `without`, or select with `include`."
            )
        parts: dict[str, Any] = {key: part and [part[place[name]] for name in names] for key, part in beside.items()}
        return replace(self, features=names, **parts)

    def _in_step(self) -> "Selection":
        """Itself, unless someone has changed `features` in place."""
        whole = self.features == vars(self)["_fitted"] and {len(self.idf), len(self.bins)} <= {0, len(self)}
        return self if whole else self._of(self.features)

    def first(self, k: int) -> "Selection":
        """A new Selection of the first k features.

        >>> selection.first(100).features
        """
        return self._of(self.features[:k])

    def without(self, features: str | Iterable[str]) -> "Selection":
        """A new Selection without these features, with its scores, idf and bins in step.

        >>> selection.without(["regards", "sincerely"])
        """
        dropped = {features} if isinstance(features, str) else set(features)
        for name in sorted(dropped - set(self.features)):
            raise InputError(f"{name!r} is not in the selection.{suggestion(name, self.features)}")
        return self._of(name for name in self.features if name not in dropped)

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each feature, as in selection.csv.

        >>> selection.to_pandas().head()
        """
        return pa.table(self.columns()).to_pandas()

    def columns(self) -> dict[str, list[Any]]:
        """The columns of selection.csv."""
        chosen = self._in_step()
        columns: dict[str, list[Any]] = {"rank": list(range(1, len(chosen) + 1)), "feature": chosen.features}
        columns |= {"score": chosen.scores, "df": chosen.df, "category": chosen.categories or [""] * len(chosen)}
        if stability := self.details.get("stability"):
            columns["stability"] = [stability["shares"][name] for name in chosen.features]
        for name, key in (("verdict", "verdicts"), ("alone", "alone")):
            if key in self.details:
                columns[name] = [self.details[key].get(feature) for feature in chosen.features]
        return columns | ({"partner": chosen.partners} if chosen.partners else {})

    @in_python()
    def keep_columns(self, frame: Any) -> Any:
        """The selected columns of a pandas, Polars, Arrow or Spark table, unchanged, in the same kind of table.

        A group gives its columns, and a column of text is kept if any of its terms is selected.

        >>> model.fit(selection.keep_columns(frame), frame["churn"])
        """
        if self.kind not in ("table", "mixed"):
            raise InputError("Only a table's selection has columns to keep. For terms, use `vectorise` or `transform`.")
        given = {str(name): name for name in column_names(frame)}
        read = self.vectors_for(list(given), InputOptions(), "The DataFrame").columns
        names = list(dict.fromkeys(given[name if name in given else Header(list(given)).source(name)] for name in read))
        if is_spark(frame, "DataFrame"):
            from fsspark.engines.spark.frames import quoted

            return frame.select(*map(quoted, names))
        return frame[names] if hasattr(frame, "iloc") else frame.select(names)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one page that opens offline.

        >>> selection.report("report.html")
        """
        locate(path).write(selection_page(self.to_json(), self.about, self.tables).encode(errors="backslashreplace"))

    @in_python()
    def vectorise(self, documents: Any, values: str | None = None) -> csr_matrix:
        """A SciPy matrix, with a row for each string, list of tokens, {index: value} or {column: cell}.

        `documents` may also be a pandas, Polars or Arrow table. `values` is count, binary or tfidf; for a table's
        selection, codes, raw or woe. This needs no Spark.

        >>> selection.vectorise(["My card was charged twice"], values="tfidf")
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
        chosen = self.by_slot()
        options = InputOptions(text_column=() if self.kind in ("table", "mixed") else ("text",))
        vectors = partial(chosen.vectors_for, options=options, file="The input", values=values)
        table = chosen.encoders()[0].table_of(documents, lambda names: vectors(names).columns)
        return vectors(table.column_names).of(table)

    @in_python()
    def transform(
        self, frame: Any, values: str | None = None, text: str | Sequence[str] | None = None, output: str = "features"
    ) -> Any:
        """The table with a column of vectors added. `text` defaults to the columns that were fitted.

        A Spark DataFrame gains Spark ML vectors. Any other table becomes a pandas one, with a NumPy array in
        each row; `vectorise` gives the same as one sparse matrix.

        >>> vectors = selection.transform(df, values="tfidf")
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
        """Return a SELECT that gives the values of `vectorise`, with a column for each feature."""
        from fsspark.sql.queries import select

        chosen = self._in_step()
        if terms := [name for at, name in enumerate(chosen.features) if not (chosen.bins and chosen.bins[at])]:
            raise InputError(f"SQL cannot reproduce {terms[0]!r} exactly: it is a term. Leave it out of the selection.")
        if values is not None and values not in (allowed := ColumnVectors(chosen.codings).values):
            raise InputError(f"--values cannot be {values!r} for this selection: use one of {listing(allowed)}.")
        parts = source.split(".") if isinstance(source, str) else list(source)
        kept = [keep] if isinstance(keep, str) else list(keep)
        return select(chosen.codings, parts, dialect, self.check_values(values), kept)

    def renumbered(self) -> "Selection":
        """For vectors from Spark's LIBSVM reader, which takes 1 from each of the file's indices."""
        if self.details.get("numbering") != "libsvm":
            return self
        return self._renamed(lambda name: str(int(name) - 1))

    def by_slot(self) -> "Selection":
        """One that was fitted on a vector with names, with the index of each slot in place of its name."""
        return self._renamed(lambda name: str(self.details["slots"][name])) if "slots" in self.details else self

    def _renamed(self, new: Callable[[str], str]) -> "Selection":
        def renamed(coding: Coding) -> Coding:
            members = tuple(map(renamed, coding.members))
            return replace(coding, members=members) if members else replace(coding, name=new(coding.name))

        chosen = self._in_step()
        bins = [*map(renamed, chosen.bins)]
        details = {key: own for key, own in self.details.items() if key != "slots"}
        features = [coding.name for coding in bins] or [*map(new, chosen.features)]
        return replace(chosen, features=features, bins=bins, details=details)

    @property
    def codings(self) -> list[Coding]:
        """Of the features that are columns."""
        return [coding for coding in self._in_step().bins if coding]

    @property
    def inputs(self) -> list[str]:
        """The features, with each group's columns in its place."""
        return [own.name for coding in self.codings for own in coding.inputs] if self.kind == "table" else self.features

    def encoders(self) -> list[VectorEncoder]:
        """Each makes the next few slots of a vector from some of the input's columns."""
        return self._slots().encoders

    def _slots(self) -> Slots:
        chosen = self._in_step()
        if self.kind == "table":
            return Slots([ColumnVectors(chosen.codings)])
        if self.kind == "mixed":
            return mixed_slots(chosen.features, chosen.codings, chosen.idf, self.tokeniser, self.text_columns)
        terms = TermEncoder(self.tokeniser, vars(chosen)["_terms"])
        return Slots([TermVectors(self.kind, terms, chosen.idf, tuple(self.text_columns))])

    def vectors_for(
        self, names: Sequence[str], options: InputOptions, file: str, values: str | None = None, fixed: bool = True
    ) -> Vectors:
        """Its encoders, each with its columns among those of this input."""
        encoders, places = self._slots()
        encoders = [replace(own, fixed=fixed) if isinstance(own, ColumnVectors) else own for own in encoders]
        parts = [(encoder, encoder.columns_in(names, options, file, fixed)) for encoder in encoders]
        return Vectors(parts, self.check_values(values), places)

    def check_values(self, values: str | None) -> str:
        allowed = [name for encoder in self.encoders() for name in encoder.values]
        allowed += TermVectors.values if self.kind == "mixed" else ()
        if values is not None and values not in allowed:
            raise InputError(
                f"--values cannot be {values!r} for this selection: use one of {listing(dict.fromkeys(allowed))}."
            )
        return values or str(self.details.get("values", allowed[0]))

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds what selection.json does, and so names no class but this one."""
        return {"format_version": FORMAT_VERSION, "saved": self.to_json(), "tables": self.tables, "about": self.about}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "format_version" in state:  # version 0.2 pickled the fields themselves
            check_version("The pickled selection", state["format_version"])
            state = vars(self.from_json(state["saved"])) | {"tables": state["tables"], "about": state["about"]}
        vars(self).update(state)

    def to_json(self) -> dict[str, Any]:
        chosen = self._in_step()
        plain = {each.name: getattr(chosen, each.name) for each in fields(self) if each.name not in ("tables", "about")}
        return plain | {"bins": [own and own.to_json() for own in chosen.bins], "tokeniser": self.tokeniser.to_json()}

    def save(self, path: str | os.PathLike[str], spark: Any = None) -> None:
        """Write a selection.json. A session is needed only for a file system that only Spark can reach.

        >>> selection.save("selection.json")
        """
        engine_of(spark).locate(path).write(self.to_text().encode())

    def to_text(self) -> str:
        """What selection.json holds."""
        return json_text(self.to_json(), indent=None)

    @classmethod
    def load(cls, path: str | os.PathLike[str], spark: Any = None) -> "Selection":
        """Read a selection.json.

        >>> selection = fsspark.Selection.load("selection.json")
        """
        file = engine_of(spark).locate(path)
        parts = [part for part in file.children() if part.name.startswith("part-")]  # as Spark Connect saves a model's
        return cls.from_json(load_json(parts[0] if parts else file))

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Selection":
        bins = [own and Coding.from_json(own) for own in saved["bins"]]
        tokeniser = Tokeniser.from_json(saved["tokeniser"])
        plain = {key: part for key, part in saved.items() if key != "format_version"}
        return replace(cls(**plain), bins=bins, tokeniser=tokeniser)
