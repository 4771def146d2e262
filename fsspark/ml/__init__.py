"""Estimators and Models for pyspark.ml Pipelines."""

from fsspark.ml.selectors import FeatureSelector, FeatureSelectorModel, TermSelector, TermSelectorModel

__all__ = ["FeatureSelector", "FeatureSelectorModel", "TermSelector", "TermSelectorModel"]
