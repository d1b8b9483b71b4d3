"""Tables that describe methods, and the model fitted for `learned`."""

from collections.abc import Sequence

from abscon.analysis.learned_model import LearnedModel
from abscon.analysis.tables import cells
from abscon.methods import Method
from abscon.methods.parameters import format_value
from abscon.tables import Column, Table


def method_table(methods: Sequence[Method], *, raw: bool = False) -> Table:
    rows = [
        {
            "method": one.name,
            "role": one.role,
            "summary": one.summary,
            "parameters": {parameter.name: parameter.default for parameter in one.parameters},
            "needs": sorted(one.default_needs),
            "supervised": one.supervised,
            "slow": one.slow,
        }
        for one in methods
    ]
    more = ("parameters", "needs", "supervised", "slow") if raw else ()
    note = (
        "Set parameters and join methods as in `--method recompute+knn:k=3`; "
        "`abscon methods NAME` describes one."
    )
    columns = list(map(Column, ("method", "role", "summary", *more)))
    return Table(columns, rows, notes=[] if raw else [note])


def parameter_table(method: Method) -> Table:
    rows = [
        {"parameter": one.name, "default": one.default, "values": one.accepts, "meaning": one.help}
        for one in method.parameters
    ]
    columns = [
        Column("parameter"),
        Column("default", show=format_value),
        *map(Column, ("values", "meaning")),
    ]
    notes = [" ".join(paragraph.split()) for paragraph in method.description.split("\n\n")[1:]]
    if method.default_needs:
        notes.append(f"Needs: {', '.join(sorted(method.default_needs))}.")
    return Table(columns, rows, f"{method.name} ({method.role}): {method.summary}", notes)


def model_table(name: str, model: LearnedModel) -> Table:
    means = model.coefficients.mean(axis=0).tolist()
    pairs = sorted(zip(model.features, means, strict=True), key=lambda pair: -abs(pair[1]))
    rows = [{"feature": feature, "coefficient": mean} for feature, mean in pairs]
    columns = [Column("feature"), cells.decimal_column("coefficient", digits=2)]
    return Table(columns, rows, f"{name}: log-odds that a sample is right, mean of the folds")
