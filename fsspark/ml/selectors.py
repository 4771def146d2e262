"""TermSelector takes text, and FeatureSelector takes vectors. The classes' module path is part of saved Pipelines."""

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
    unfit = ("tree", "resume", "weight_column", "count_column", "examples")
    return [name for name, spec in SPECS.items() if spec.group in groups and name not in unfit]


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
    countCol: Param[str] = Param(Params._dummy(), "countCol", SPECS["count_column"].help, TypeConverters.toString)
    values: Param[str] = Param(
        Params._dummy(), "values", "what the vectors hold: count, binary, tfidf or woe", TypeConverters.toString
    )

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._setDefault(values="count", **defaults(self))
        self.setParams(**params)

    def setParams(self: M, **params: Any) -> M:
        for name in params.keys() & FROM_MLLIB:
            raise TypeError(f"{name} is a Param of MLlib's selectors. Here, set {FROM_MLLIB[name]}.")
        return self._set(**{name: value for name, value in params.items() if value is not None})


class _Selector(_Common, Estimator[Any], DefaultParamsReadable[Any], DefaultParamsWritable):
    def _select(
        self, frame: DataFrame, column: str, names: dict[str, str], nominal: Sequence[str] = (), **reading: Any
    ) -> Selection:
        """Return the selection by `method` or, where `strategy` is set, by a subset search.

        `names` are those of a vector's slots, and `nominal` are the slots that its attributes call categories.
        """
        label = Header(frame.columns).find(self.getLabelCol())
        options = options_of(self, label_column=label, **reading)
        known = set(names.values())

        def by_name(slots: Sequence[str]) -> tuple[str, ...]:
            return tuple(slot if slot in known else names.get(slot, slot) for slot in slots)

        categorical = (*by_name(options.categorical), *(names.get(slot, slot) for slot in nominal))
        options = replace(options, include=by_name(options.include), ban=by_name(options.ban), categorical=categorical)
        cuts = (text.rpartition("=") for text in options.cuts)
        options = replace(options, cuts=tuple(f"{by_name([slot])[0]}={own}" for slot, _, own in cuts))
        if options.strategy and options.method:
            raise InputError("Set method or strategy, not both.")
        check_request("search" if options.strategy else "select", options)
        if label is None and (options.strategy or registry.METHODS[method_name(options)].labels):
            raise Header(frame.columns).lacks("The DataFrame", self.getLabelCol(), "labelCol")
        beside = map(Header(frame.columns).find, roles(options).values())
        frame = pick(frame, list(dict.fromkeys(filter(None, (column, label, *beside)))))
        with open_corpus(engine_of(frame.sparkSession), frame, options).at_rest() as corpus:
            corpus = replace(corpus, steps=(partial(named, names),)) if names else corpus
            asked = replace(options, values=self.getOrDefault("values"))
            takes_either = suits_a_table("search" if options.strategy else "select", asked)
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
        """As in pyspark.ml, a model has its Estimator's id and Params."""
        return self._copyValues(model._resetUid(self.uid))

    def _column(self, frame: DataFrame, param: str) -> str:
        if (name := Header(frame.columns).find(self.getOrDefault(param))) is None:
            raise Header(frame.columns).lacks("The DataFrame", self.getOrDefault(param), param)
        return name


class _Writer(DefaultParamsWriter):
    def saveImpl(self, path: str) -> None:
        super().saveImpl(path)
        model: Any = self.instance
        spark = self.sparkSession
        file = f"{path}/selection.json"
        if engine_of(spark).name == "connect":  # the Params went to the server's file system, so this must too
            spark.createDataFrame([(model.selection.to_text().strip(),)], "value string").coalesce(1).write.text(file)
        else:
            model.selection.save(file, spark)

    def _handleOverwrite(self, path: str) -> None:
        spark = self.sparkSession
        if engine_of(spark).name != "connect":
            return super()._handleOverwrite(path)
        from pyspark.ml.connect.readwrite import RemoteMLWriter

        return RemoteMLWriter.handleOverwrite(path, True)


class _Reader(DefaultParamsReader[Any]):
    def load(self, path: str) -> Any:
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
    """`selection` is the fitted Selection, which also applies without Spark."""

    def __init__(self, selection: Selection | None = None, **params: Any) -> None:
        super().__init__(**params)
        self.selection: Selection = selection  # type: ignore[assignment]  # the reader sets it after construction

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader[Any]:
        return _Reader(cls)  # type: ignore[arg-type]


@option_params(*FITTING, *_names("tokens"), "label_separator", "fold_labels")
class _TermParams(HasInputCol):
    def __init__(self) -> None:
        super().__init__()
        self._setDefault(inputCol="text")


@option_params()
class TermSelectorModel(_SelectorModel, _TermParams):
    @property
    def vocabulary(self) -> list[str]:
        """The selected terms, in the order of the vectors' slots."""
        return self.selection.features

    @in_spark_ml(text_column="inputCol", label_column="labelCol", **SIZE_PARAMS)
    def _transform(self, dataset: DataFrame) -> DataFrame:
        return self.selection.transform(dataset, self.getOrDefault("values"), self.getInputCol(), self.getOutputCol())


@option_params()
class TermSelector(_Selector, _TermParams):
    """Selects terms of a column of text or tokens. Its model adds a column of sparse vectors.

    Params are the options in camel case: TermSelector(inputCol="body", method="chi2-max", k=500, minDf=5).
    """

    @in_spark_ml(text_column="inputCol", label_column="labelCol", **SIZE_PARAMS)
    def _fit(self, dataset: DataFrame) -> TermSelectorModel:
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
    def __init__(self) -> None:
        super().__init__()
        self._setDefault(table=False)


@option_params()
class FeatureSelectorModel(_SelectorModel, _FeatureParams):
    @property
    def selectedFeatures(self) -> list[int]:
        """The selected indices, in the order of the vectors' slots."""
        return [int(name) for name in self.selection.by_slot().inputs]

    @in_spark_ml(text_column="featuresCol", label_column="labelCol", **SIZE_PARAMS)
    def _transform(self, dataset: DataFrame) -> DataFrame:
        chosen = self.selection.by_slot()
        values = self.getOrDefault("values")
        output = self.getOutputCol()
        if values != "woe":  # the slots keep their numbers, whatever they were judged as
            details = {"vector_size": chosen.details.get("vector_size")}
            chosen = Selection(chosen.method, "sparse", chosen.inputs, [], [], chosen.documents, idf=chosen.idf)
            chosen = replace(chosen, details=details)
        result = chosen.transform(dataset, values, self.getFeaturesCol(), output)
        attributes = attributes_of(dataset.schema[Header(dataset.columns).source(self.getFeaturesCol())].metadata)
        if not attributes or len(chosen) > MOST_NAMES or not all(map(str.isdigit, chosen.features)):
            return result
        return result.withMetadata(output, passed_on(attributes, [*map(int, chosen.features)], values == "count"))


@option_params()
class FeatureSelector(_Selector, _FeatureParams):
    """Selects slots of a vector column. Its model adds a column of shorter vectors.

    Slots that hold amounts are a table's columns. Counts and weights of terms are judged by their presence. The Param
    `table` overrides that choice. Features take the names in the column's attributes, which the output keeps.
    """

    @in_spark_ml(text_column="featuresCol", label_column="labelCol", **SIZE_PARAMS)
    def _fit(self, dataset: DataFrame) -> FeatureSelectorModel:
        column = self._column(dataset, "featuresCol")
        describes_columns = any(map(self.isSet, ("featureGroup", "categorical", "cuts", "event", "minBin")))
        table = self.getOrDefault("table") if self.isSet("table") else describes_columns or None
        attributes = attributes_of(dataset.schema[column].metadata)
        reading = {"table": table, "text_column": None if table else column}
        selection = self._select(dataset, column, names_of(attributes), nominal_slots(attributes), **reading)
        details = selection.details | {"vector_size": vector_size(dataset, column)}
        return self._fitted(FeatureSelectorModel(replace(selection, details=details)))
