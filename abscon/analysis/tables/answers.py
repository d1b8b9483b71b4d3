"""Tables of voted answers: those of a run, and one question's samples."""

from collections.abc import Iterable, Sequence

from abscon.analysis.ballot import Ballot
from abscon.analysis.evaluation import Winners
from abscon.analysis.questions import VotedAnswer
from abscon.analysis.tables import cells
from abscon.tables import Column, Table


def answers_table(
    votes: Sequence[tuple[str, str, Sequence[VotedAnswer]]],
    notes: Sequence[str] = (),
    *,
    raw: bool = False,
) -> Table:
    """Each list of answers comes after the name of its run and its method."""
    rows = [
        {
            "run": run,
            "method": method,
            "question_id": one.question.id,
            "question": one.question.text if raw else preview(one.question.text),
            "answer": one.answer if raw else spell_winners(one.winners),
            "support": one.support,
            "tied": one.tied,
            "winners": one.winners,
            "gold": one.question.gold,
            "score": one.score,
            "failure": one.failure,
        }
        for run, method, answers in votes
        for one in answers
    ]
    runs = dict.fromkeys(run for run, _, _ in votes)
    methods = dict.fromkeys(method for _, method, _ in votes)
    graded = any(row["gold"] is not None for row in rows)
    columns = [
        *([Column("run")] if raw or len(runs) > 1 else []),
        *([Column("method")] if raw or len(methods) > 1 else []),
        Column("question_id", "id"),
        Column("question"),
        Column("answer"),
        cells.percent_column("support", "support %"),
        *map(Column, ("tied", "winners", "gold", "score", "failure") if raw else ()),
        *map(Column, ("gold", "failure") if graded and not raw else ()),
    ]
    return Table(columns, rows, f"{', '.join(runs)}: answers by {', '.join(methods)}", notes)


def ballot_table(ballot: Ballot) -> Table:
    rows = [
        {
            "sample_index": one.sample.index,
            "temperature": one.sample.temperature,
            "answer": one.answer.value if one.answer else None,
            "vote": one.vote,
            "weight": one.weight,
            "standing": one.standing,
            "cause": one.cause,
            "rationale": one.sample.text.strip(),
        }
        for one in ballot.samples
    ]
    columns = [
        cells.count_column("sample_index", "#"),
        Column("temperature", "t", "{:g}".format, numeric=True),
        *map(Column, ("answer", "vote")),
        cells.percent_column("weight", "weight %"),
        *map(Column, ("standing", "cause", "rationale")),
    ]
    shares = (f"{one.answer or 'none'} ({cells.percent(one.share)}%)" for one in ballot.ranking)
    notes = [f"By {ballot.method}: {', '.join(shares) or 'nobody voted'}."]
    if ballot.question.gold is not None:
        notes.append(f"Gold: {ballot.question.gold}.")
    return Table(columns, rows, f"{ballot.question.id}: {ballot.question.text}", notes)


def spell_winners(winners: Winners) -> str:
    spelled = spell_answers(winners)
    return f"tie: {spelled}" if len(winners) > 1 else spelled or "none"


def spell_answers(answers: Iterable[str | None]) -> str:
    return ", ".join("none" if answer is None else answer for answer in answers)


def preview(text: str, width: int = 180) -> str:
    """One line. A question's point is at its end, so the middle goes."""
    line = " ".join(text.split())
    return line if len(line) <= width else f"{line[: width // 3]}…{line[width // 3 + 1 - width :]}"
