"""Guess a row's next tokens from what followed its last ones earlier in the text.

With few rows most of a step goes to reading the weights, so checking guesses is cheap. A guess
counts only if the sample's own random number picks that very token, so it changes no output.
"""

from array import array

_CONTEXTS = (4, 2, 1)  # tokens to match, the most telling first
_WIDTH = array("i").itemsize


def guess(prefix: bytes, tokens: list[int], count: int) -> list[int]:
    """`prefix` is the shared prompt, from `as_bytes`."""
    history = prefix + as_bytes(tokens)
    for context in _CONTEXTS:
        ending = history[-context * _WIDTH :]
        found = history.rfind(ending, 0, -_WIDTH)
        if found >= 0 and found % _WIDTH == 0:
            start = found + len(ending)
            return array("i", history[start : start + min(count, 2 * context) * _WIDTH]).tolist()
    return []


def as_bytes(tokens: list[int]) -> bytes:
    return array("i", tokens).tobytes()
