from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import typer

from abscon.cli import analysis_flags as flags
from abscon.cli.console import progress_bar, tell
from abscon.cli.options import DEFAULT_DB, Db, Limit, Offset, OutputFormat
from abscon.errors import AbsconError
from abscon.progress import Progress
from abscon.tables import Format, Table

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from abscon.analysis import Options, Report, RunData

T = TypeVar("T")


def command(
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN]...", help="By default, every run.")
    ] = None,
    methods: flags.MethodSpecs = None,
    k: flags.SampleCount = None,
    by: Annotated[
        Literal["k", "temperature", "tokens", "coverage"] | None,
        typer.Option(help="Print accuracy along this axis."),
    ] = None,
    answers: Annotated[
        bool, typer.Option("--answers", help="Print each question's voted answer and support.")
    ] = False,
    question: flags.QuestionId = None,
    temperatures: flags.Temperatures = None,
    featurizer: flags.StoredFeaturizer = None,
    masked: flags.Masked = False,
    fitted: flags.Fitted = None,
    offset: Offset = 0,
    limit: Limit = None,
    format: OutputFormat = "table",
    db: Db = DEFAULT_DB,
) -> None:
    """Show each method's accuracy, with intervals and its difference from majority voting.

    For a run with no gold answers, show each question's voted answer instead.
    """
    from abscon import analysis
    from abscon.analysis import tables
    from abscon.methods import parse_spec
    from abscon.store import open_store
    from abscon.store.runs import count_run, get_run, list_runs

    if sum((by is not None, answers, question is not None)) > 1:
        raise AbsconError("--by, --answers and --question each choose what to print; keep one.")
    store = open_store(db)
    chosen = [get_run(store, name) for name in dict.fromkeys(runs)] if runs else list_runs(store)
    if not chosen:
        raise AbsconError(f"{db} has no runs; make one with `abscon sample --model phi-1.5`.")
    if question is not None and (len(chosen) > 1 or len(methods or ()) > 1):
        raise AbsconError("--question shows one vote; name one run and at most one method.")
    counts = [count_run(store, run) for run in chosen]
    ungraded = any(one.samples for one in counts) and not any(one.graded_samples for one in counts)
    options = analysis.Options(
        k, flags.parse_temperatures(temperatures), featurizer, masked, fitted
    )
    raw, named = flags.is_raw(format), bool(runs)
    with progress_bar() as progress:
        load = partial(analysis.load_run, store, offset=offset, limit=limit, progress=progress)
        loaded = (load(run.name) for run in chosen)  # One run at a time is held in memory.
        if question is not None:
            spec = parse_spec(methods[0] if methods else "majority")
            # Subsets and a fitted model rest on the other questions too.
            alone = options.takes_all and not spec.supervised
            data = load(chosen[0].name, question_id=question if alone else None)
            ballot = analysis.ballot(data, data.place_of(question), spec, options, progress)
            shown = [tables.ballot_table(ballot)]
        elif by:
            found = _each(
                loaded, lambda data: analysis.curves(data, by, methods, options, progress), named
            )
            shown = [tables.curve_table(found, raw=raw)]
        elif answers or ungraded:
            shown = [_answers(loaded, methods or ["majority"], options, progress, raw)]
        else:
            shown = _accuracy(loaded, named, methods, options, progress, format)
    flags.show_all(shown, format)


def show_run(data: "RunData") -> None:
    """Print what `abscon report RUN` prints, for a run that is already loaded."""
    from abscon.analysis import Options

    with progress_bar() as progress:
        if data.questions and not data.has_gold:
            shown = [_answers([data], ["majority"], Options(), progress, raw=False)]
        else:
            shown = _accuracy([data], True, None, Options(), progress, "table")
    flags.show_all(shown, "table")


def _each(runs: "Iterable[RunData]", work: "Callable[[RunData], T]", named: bool) -> list[T]:
    """A run that the user did not name, and that does not suit the flags, is left out."""
    results, errors = [], []
    for data in runs:
        try:
            results.append(work(data))
        except AbsconError as error:
            if named:
                raise
            errors.append((data.run.name, str(error)))
    if not results:
        raise AbsconError(errors[0][1])
    for name, cause in errors:
        tell(f"Left out: {name}. {cause}")
    return results


def _accuracy(
    runs: "Iterable[RunData]",
    named: bool,
    methods: list[str] | None,
    options: "Options",
    progress: Progress,
    format: Format,
) -> list[Table]:
    from abscon.analysis import publish, report
    from abscon.analysis.tables import accuracy_table

    def published(data: "RunData") -> "Report":
        found = report(data, methods, options, progress)
        publish(
            data, [one.evaluation for one in found.results if one.evaluation], progress=progress
        )
        return found

    reports = _each(runs, published, named)
    if format == "table":  # A column for the run would not fit in 80 characters.
        return [accuracy_table([one]) for one in reports]
    return [accuracy_table(reports, raw=flags.is_raw(format))]


def _answers(
    runs: "Iterable[RunData]",
    methods: list[str],
    options: "Options",
    progress: Progress,
    raw: bool,
) -> Table:
    from abscon.analysis import answers_from, evaluate, publish, run_notes, supervision_note
    from abscon.analysis.tables import answers_table

    votes, notes = [], []
    for data in runs:
        found = [evaluate(data, method, options, progress) for method in methods if data.questions]
        publish(data, found, progress=progress)
        votes += [(data.run.name, one.method, answers_from(data, one)) for one in found]
        notes += [f"{data.run.name}: {note}" for note in run_notes(data, options)]
        if any(one.spec.supervised for one in found):
            notes.append(supervision_note(data, options))
    return answers_table(votes, notes, raw=raw)
