"""Sample through transformers' `generate`, for what packing cannot run exactly."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from abscon.engine.choice import choose
from abscon.engine.hardware import is_out_of_memory
from abscon.engine.row import Ending, Row
from abscon.engine.work import Prompt
from abscon.errors import AbsconError

_ROWS = 16


def sample_plainly(model: Any, prompt: Prompt, ending: Ending, poll: Callable[[], None]) -> None:
    orders, at_once = list(prompt.orders), _ROWS
    while orders:
        rows = [Row(prompt.tokens, [order], ending) for order in orders[:at_once]]
        try:
            _generate(model, rows, ending, poll)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            if len(rows) == 1:
                raise AbsconError("Too little memory for one sample; free some.") from error
            at_once = len(rows) // 2
        orders[: len(rows)] = [row.members[0].order for row in rows if not row.finished]


def _generate(model: Any, rows: list[Row], ending: Ending, poll: Callable[[], None]) -> None:
    """`generate` runs greedily, and is left no choice but the token that we draw."""

    def force_our_choice(_: Tensor, logits: Tensor) -> Tensor:
        poll()
        live = [(line, row) for line, row in enumerate(rows) if not row.finished]
        picks = [row.members[0].pick(line, row.generated) for line, row in live]
        forced = torch.zeros_like(logits)
        chosen = choose(logits, picks, ending.rules, ending.codec.vocabulary)
        for (line, row), (token, logprob) in zip(live, chosen, strict=True):
            row.append(token, logprob)
            forced[line, token] = 1
        return forced

    def finished(ids: Tensor, *_: Any, **__: Any) -> Tensor:
        return torch.tensor([row.finished for row in rows], device=ids.device)

    ids = torch.tensor([row.tokens for row in rows], device=model.device)
    model.generate(
        input_ids=ids,
        attention_mask=torch.ones_like(ids),
        do_sample=False,
        max_new_tokens=ending.rules.max_tokens,
        logits_processor=[force_our_choice],
        stopping_criteria=[finished],
    )
