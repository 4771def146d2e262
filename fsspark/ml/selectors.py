"""TermSelector takes text, and FeatureSelector takes vectors. The classes' module path is part of saved Pipelines.

A slot is one position in a vector.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from pyspark.errors import AnalysisException
from pyspark.ml import Estimator, Model
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import HasFeaturesCol, HasInputCol, HasLabelCol, HasOutputCol, HasWeightCol
from pyspark.ml.util import (
    DefaultParamsReadable,
    DefaultParamsReader,
    DefaultParamsWritable,
    DefaultParamsWriter,
    MLReadable,
    MLReader,
    MLWritable,
    MLWriter,
)
from pyspark.sql import DataFrame

from fsspark.data.corpus import open_corpus
from fsspark.data.names import Header, roles
from fsspark.engines.choice import engine_of
from fsspark.engines.spark.frames import literal, pick
from fsspark.engines.spark.vector_columns import vector_size
from fsspark.engines.spark_types import MOST_NAMES
from fsspark.errors import InputError
from fsspark.input_kinds import dataset_of
from fsspark.messages import in_spark_ml
from fsspark.methods import registry
from fsspark.methods.search.subset_search import Search
from fsspark.methods.selecting import make_selection, method_name
from fsspark.methods.unread_options import check_request, suits_a_table
from fsspark.ml.attributes import attributes_of, named, names_of, nominal_slots, passed_on
from fsspark.ml.params import SIZE_PARAMS, defaults, option_params, options_of
from fsspark.options import SPECS
from fsspark.selection import Selection
from fsspark.stored_json import parse_json

M = TypeVar("M", bound=Params)


def _names(*groups: str) -> list[str]:
    """Return the options of these groups that become Params."""
    without_params = ("tree", "resume", "weight_column", "count_column", "examples")
    return [name for name, spec in SPECS.items() if spec.group in groups and name not in without_params]


FITTING = (
    *_names("roles", "limits", "select", "steer", "method", "work", "search", "model", "validate"),
    "seed",
    "sample",
    "target",
)
FROM_MLLIB = {
    "numTopFeatures": "k",
    "percentile": "percent, from 0 to 100",
    "fpr": "pValue",
    "fdr": "pValue, with correction='fdr'",
    "fwe": "pValue, with correction='fwe'",
    **dict.fromkeys(("selectorType", "selectionMode", "selectionThreshold"), "one of k, percent and pValue"),
    "featureType": "method to 'chi2' or 'f-test'",
    "labelType": "target to 'classes' or 'numeric'",
    "varianceThreshold": "minVariance, with table=True",
    "vocabSize": "k",
    "minDF": "minDf",
    "maxDF": "maxDf",
}


class _Common(HasLabelCol, HasOutputCol, HasWeightCol):
    """The Params that every Estimator and Model here has."""

    countCol: Param[str] = Param(Params._dummy(), "countCol", SPECS["count_column"].help, TypeConverters.toString)
    values: Param[str] = Param(
        Params._dummy(), "values", "what the vectors hold: count, binary, tfidf or woe", TypeConverters.toString
    )

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._setDefault(values="count", **defaults(self))
        self.setParams(**params)

    def setParams(self: M, **params: Any) -> M:
        """Set the Params that are not None, and return self. A Param of MLlib's selectors is refused with advice."""
        for name in params.keys() & FROM_MLLIB:
            raise TypeError(f"{name} is a Param of MLlib's selectors. Here, set {FROM_MLLIB[name]}.")
        return self._set(**{name: value for name, value in params.items() if value is not None})


class _Selector(_Common, Estimator[Any], DefaultParamsReadable[Any], DefaultParamsWritable):
    """The base of the Estimators."""

    def _select(
        self, frame: DataFrame, column: str, names: dict[str, str], nominal: Sequence[str] = (), **reading: Any
    ) -> Selection:
        """Return the selection by `method` or, where `strategy` is set, by a subset search.

        `names` has the names of a vector's slots, and `nominal` are the slots that its attributes call categories.
        """
        label = Header(frame.columns).find(self.getLabelCol())
        options = options_of(self, label_column=label, **reading)
        slot_names = set(names.values())

        def by_name(slots: Sequence[str]) -> tuple[str, ...]:
            """Return the slots by their names, where they are given by index and have one."""
            return tuple(slot if slot in slot_names else names.get(slot, slot) for slot in slots)

        categorical = (*by_name(options.categorical), *(names.get(slot, slot) for slot in nominal))
        options = replace(options, include=by_name(options.include), ban=by_name(options.ban), categorical=categorical)
        cuts = (text.rpartition("=") for text in options.cuts)
        options = replace(options, cuts=tuple(f"{by_name([slot])[0]}={points}" for slot, _, points in cuts))
        if options.strategy and options.method:
            raise InputError("Set method or strategy, not both.")
        check_request("search" if options.strategy else "select", options)
        if label is None and (options.strategy or registry.METHODS[method_name(options)].labels):
            raise Header(frame.columns).lacks("The DataFrame", self.getLabelCol(), "labelCol")
        role_columns = map(Header(frame.columns).find, roles(options).values())
        frame = pick(frame, list(dict.fromkeys(filter(None, (column, label, *role_columns)))))
        with open_corpus(engine_of(frame.sparkSession), frame, options).at_rest() as corpus:
            corpus = replace(corpus, steps=(partial(named, names),)) if names else corpus
            with_values = replace(options, values=self.getOrDefault("values"))
            takes_either = suits_a_table("search" if options.strategy else "select", with_values)
            if nominal and takes_either:
                options = replace(options, table=True, text_column=())
            data = dataset_of(corpus, options, takes_either, not options.strategy)
            selection = Search(data).run() if options.strategy else make_selection(data)
        values = self.getOrDefault("values")
        if data.options.table and values not in ("count", "woe"):
            raise InputError("With table=True the vectors keep their numbers. Leave values unset, or set it to woe.")
        values = selection.check_values("raw" if data.options.table and values == "count" else values)
        details: dict[str, Any] = {"values": values}  # its default without Spark too
        if names:
            slots = {name: at for at, name in names.items()}
            details["slots"] = {name: int(slots.get(name, name)) for name in selection.inputs}
        return replace(selection, details=selection.details | details)

    def _fitted(self, model: M) -> M:
        """Return the model with this Estimator's id and Params, as is the custom of pyspark.ml."""
        return self._copyValues(model._resetUid(self.uid))

    def _column(self, frame: DataFrame, param: str) -> str:
        """Return the name of the frame's column that a Param names. Raise InputError if there is none."""
        if (name := Header(frame.columns).find(self.getOrDefault(param))) is None:
            raise Header(frame.columns).lacks("The DataFrame", self.getOrDefault(param), param)
        return name


class _Writer(DefaultParamsWriter):
    """The writer of a Model, which saves its selection beside its Params."""

    def saveImpl(self, path: str) -> None:
        """Save the Params, and then selection.json."""
        super().saveImpl(path)
        model: Any = self.instance
        spark = self.sparkSession
        file = f"{path}/selection.json"
        if engine_of(spark).name == "connect":  # the Params went to the server's file system, so this must too
            spark.createDataFrame([(model.selection.to_text().strip(),)], "value string").coalesce(1).write.text(file)
        else:
            model.selection.save(file, spark)

    def _handleOverwrite(self, path: str) -> None:
        """Remove what is at the path, on the server's file system where the session is Spark Connect's."""
        spark = self.sparkSession
        if engine_of(spark).name != "connect":
            return super()._handleOverwrite(path)
        from pyspark.ml.connect.readwrite import RemoteMLWriter

        return RemoteMLWriter.handleOverwrite(path, True)


class _Reader(DefaultParamsReader[Any]):
    """The reader of a Model, which loads its selection with its Params."""

    def load(self, path: str) -> Any:
        """Return the Model that was saved at this path."""
        model = super().load(path)
        spark = self.sparkSession
        file = f"{path}/selection.json"
        if engine_of(spark).name == "connect":
            with suppress(AnalysisException):  # version 0.2 left it on the client
                model.selection = Selection.from_json(parse_json(spark.read.text(literal(file)).collect()[0][0], file))
                return model
        model.selection = Selection.load(file, spark)
        return model


class _SelectorModel(_Common, Model, MLReadable[Any], MLWritable):
    """The base of the Models. `selection` is the fitted Selection, which also applies without Spark."""

    def __init__(self, selection: Selection | None = None, **params: Any) -> None:
        super().__init__(**params)
        self.selection: Selection = selection  # type: ignore[assignment]  # the reader sets it after construction

    def write(self) -> MLWriter:
        """Return a writer that saves the Params and the selection."""
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader[Any]:
        """Return a reader that loads the Params and the selection."""
        return _Reader(cls)  # type: ignore[arg-type]


@option_params(*FITTING, *_names("tokens"), "label_separator", "fold_labels")
class _TermParams(HasInputCol):
    """The Params that `TermSelector` and its Model share."""

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(inputCol="text")


@option_params()
class TermSelectorModel(_SelectorModel, _TermParams):
    """The Model that `TermSelector` fits. It adds a column of sparse vectors of the selected terms.

    Parameters
    ----------
    selection : Selection, optional
        The selection to apply.
    **params
        The Params of `TermSelector`. The model reads `inputCol`, `outputCol` and `values`.

    Attributes
    ----------
    vocabulary : list of str
        The selected terms, in the order of the vectors' slots.
    selection : Selection
        The fitted selection, which also applies without Spark.

    Examples
    --------
    >>> from fsspark.ml import TermSelectorModel
    >>> model = TermSelectorModel(selection, inputCol="body", outputCol="terms")
    >>> model.transform(spark.createDataFrame([("I lost my password",)], ["body"])).first()["terms"]
    SparseVector(3, {1: 1.0})
    """

    @property
    def vocabulary(self) -> list[str]:
        """Return the selected terms, in the order of the vectors' slots."""
        return self.selection.features

    @in_spark_ml(text_column="inputCol", label_column="labelCol", **SIZE_PARAMS)
    def _transform(self, dataset: DataFrame) -> DataFrame:
        """Return the DataFrame with a column of vectors of the selected terms."""
        return self.selection.transform(dataset, self.getOrDefault("values"), self.getInputCol(), self.getOutputCol())


@option_params()
class TermSelector(_Selector, _TermParams):
    """An Estimator that selects terms of a column of text or tokens. Its model adds a column of sparse vectors.

    Parameters
    ----------
    inputCol : str, default "text"
        The column of text or tokens.
    labelCol, weightCol, countCol, outputCol : str, optional
        The columns of the labels (by default "label"), of sampling weights, of how many identical rows each row stands
        for, and of the new vectors.
    method : str, optional
        The method, as for `fsspark.select`. Set `strategy` in its place for a subset search.
    k : int, optional
        How many terms to keep. The default is 1000.
    values : {"count", "binary", "tfidf"}, default "count"
        What the vectors hold.
    **params
        Other options of docs/options.md in camel case, such as `minDf` and `stopWords`.

    Examples
    --------
    >>> from fsspark.ml import TermSelector
    >>> frame = spark.createDataFrame(tickets.to_dict("records"))
    >>> TermSelector(inputCol="body", labelCol="queue", k=3).fit(frame).vocabulary
    ['refund', 'password', 'parcel']
    """

    @in_spark_ml(text_column="inputCol", label_column="labelCol", **SIZE_PARAMS)
    def _fit(self, dataset: DataFrame) -> TermSelectorModel:
        """Select terms of the input column, and return the Model."""
        column = self._column(dataset, "inputCol")
        return self._fitted(TermSelectorModel(self._select(dataset, column, {}, text_column=column)))


@option_params(
    *FITTING,
    "table",
    "categorical",
    "feature_group",
    "binning",
    "bins",
    "min_bin",
    "cuts",
    "event",
    "max_missing",
    "min_variance",
    "max_correlation",
)
class _FeatureParams(HasFeaturesCol):
    """The Params that `FeatureSelector` and its Model share."""

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(table=False)


@option_params()
class FeatureSelectorModel(_SelectorModel, _FeatureParams):
    """The Model that `FeatureSelector` fits. It adds a column of vectors of the selected slots, best first.

    Parameters
    ----------
    selection : Selection, optional
        The selection to apply.
    **params
        The Params of `FeatureSelector`. The model reads `featuresCol`, `outputCol` and `values`.

    Attributes
    ----------
    selectedFeatures : list of int
        The indices of the selected slots, in the order of the output.
    selection : Selection
        The fitted selection, which also applies without Spark.

    Examples
    --------
    >>> from pyspark.ml.feature import VectorAssembler
    >>> from fsspark.ml import FeatureSelector
    >>> assembler = VectorAssembler(inputCols=["age", "calls"], outputCol="features")
    >>> frame = assembler.transform(spark.createDataFrame(customers.to_dict("records")))
    >>> model = FeatureSelector(labelCol="churn", outputCol="best", method="f-test", k=1).fit(frame)
    >>> model.selectedFeatures
    [1]
    >>> model.transform(frame).first()["best"].toArray()
    array([7.])
    """

    @property
    def selectedFeatures(self) -> list[int]:
        """Return the selected indices, in the order of the output vectors' slots."""
        return [int(name) for name in self.selection.by_slot().inputs]

    @in_spark_ml(text_column="featuresCol", label_column="labelCol", **SIZE_PARAMS)
    def _transform(self, dataset: DataFrame) -> DataFrame:
        """Return the DataFrame with a column of vectors of the selected slots, which keep their attributes."""
        selection = self.selection.by_slot()
        values = self.getOrDefault("values")
        output = self.getOutputCol()
        if values != "woe":  # the slots keep their numbers, whatever they were judged as
            details = {"vector_size": selection.details.get("vector_size")}
            selection = Selection(
                selection.method, "sparse", selection.inputs, [], [], selection.documents, idf=selection.idf
            )
            selection = replace(selection, details=details)
        result = selection.transform(dataset, values, self.getFeaturesCol(), output)
        attributes = attributes_of(dataset.schema[Header(dataset.columns).source(self.getFeaturesCol())].metadata)
        if not attributes or len(selection) > MOST_NAMES or not all(map(str.isdigit, selection.features)):
            return result
        return result.withMetadata(output, passed_on(attributes, [*map(int, selection.features)], values == "count"))


@option_params()
class FeatureSelector(_Selector, _FeatureParams):
    """An Estimator that selects slots of a vector column. Its model adds a column of shorter vectors.

    Features take the names in the column's attributes, which the output keeps.

    Parameters
    ----------
    featuresCol : str, default "features"
        The column of vectors.
    labelCol, weightCol, countCol, outputCol : str, optional
        The columns of the labels (by default "label"), of sampling weights, of how many identical rows each row stands
        for, and of the new vectors.
    method : str, optional
        The method, as for `fsspark.select`. Set `strategy` in its place for a subset search.
    k : int or "auto", optional
        How many slots to keep, as for `fsspark.select`.
    table : bool, optional
        Whether the slots are a table's columns. If it is not set, slots that hold amounts are, and counts and weights
        of terms are judged by their presence.
    **params
        Other options of docs/options.md in camel case, such as `pValue`, `categorical` and `values`.

    Examples
    --------
    >>> from pyspark.ml.feature import VectorAssembler
    >>> from fsspark.ml import FeatureSelector
    >>> assembler = VectorAssembler(inputCols=["age", "calls"], outputCol="features")
    >>> frame = assembler.transform(spark.createDataFrame(customers.to_dict("records")))
    >>> FeatureSelector(labelCol="churn", method="f-test", k=1).fit(frame).selection.features
    ['calls']
    """

    @in_spark_ml(text_column="featuresCol", label_column="labelCol", **SIZE_PARAMS)
    def _fit(self, dataset: DataFrame) -> FeatureSelectorModel:
        """Select slots of the column of vectors, and return the Model."""
        column = self._column(dataset, "featuresCol")
        describes_columns = any(map(self.isSet, ("featureGroup", "categorical", "cuts", "event", "minBin")))
        table = self.getOrDefault("table") if self.isSet("table") else describes_columns or None
        attributes = attributes_of(dataset.schema[column].metadata)
        reading = {"table": table, "text_column": None if table else column}
        selection = self._select(dataset, column, names_of(attributes), nominal_slots(attributes), **reading)
        details = selection.details | {"vector_size": vector_size(dataset, column)}
        return self._fitted(FeatureSelectorModel(replace(selection, details=details)))
