"""Results as `abscon.tables.Table`. Pass `raw=True` for JSON and CSV: fixed keys, plain values."""

from abscon.analysis.tables.accuracy import accuracy_table, comparison_table, curve_table
from abscon.analysis.tables.answers import answers_table, ballot_table
from abscon.analysis.tables.clusters import cluster_table, featurizer_table, point_table
from abscon.analysis.tables.diagnosis import (
    cause_table,
    every_wrong_sample_table,
    failure_table,
    grouped_cause_table,
    separation_table,
    wrong_sample_table,
)
from abscon.analysis.tables.methods import method_table, model_table, parameter_table

__all__ = [
    "accuracy_table",
    "answers_table",
    "ballot_table",
    "cause_table",
    "cluster_table",
    "comparison_table",
    "curve_table",
    "every_wrong_sample_table",
    "failure_table",
    "featurizer_table",
    "grouped_cause_table",
    "method_table",
    "model_table",
    "parameter_table",
    "point_table",
    "separation_table",
    "wrong_sample_table",
]
