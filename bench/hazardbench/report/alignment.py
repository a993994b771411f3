"""Lining up the digits of a column, in type whose signs and brackets are not as wide as its digits."""

import re
from collections.abc import Callable, Sequence
from itertools import zip_longest

Padded = list[str]
"""A cell's text and its blanks in turn, starting with text. A blank is given as a text whose room it takes."""

_NUMBER = re.compile(r"([-\u2212+]?)(\d+(?:,\d{3})*)((?:\.\d+)?(?:e[-\u2212+]\d+)?)")
_PARTS = 4
"""A number's sign, whole part and fraction, and what follows it."""


def aligned(cells: Sequence[str]) -> list[Padded]:
    """Set flush right, the cells' first numbers have their decimal points in line, and so have the later ones."""
    split = [_NUMBER.split(cell) for cell in cells]
    slots = zip_longest(*split, fillvalue="")
    widest = [max(slot, key=len) for slot in slots]
    return [_padded(parts, widest) for parts in split]


def _padded(parts: list[str], widest: list[str]) -> Padded:
    if len(parts) == 1:  # A dash stands under the units.
        return [parts[0], "".join(widest[3:]) if parts[0] else ""]
    padded = [parts[0]]
    for start in range(1, len(parts), _PARTS):
        sign, whole, fraction, after = parts[start : start + _PARTS]
        most_sign, most_whole, most_fraction, most_after = widest[start : start + _PARTS]
        if start > 1:  # The blank goes before an opening bracket, so that the bracket stays with its number.
            before, space, bracket = padded.pop().rpartition(" ")
            blank = most_sign[len(sign) :] + most_whole[: len(most_whole) - len(whole)]
            padded += [before + space, blank, bracket]
        closing = after if start + _PARTS == len(parts) else ""
        padded[-1] += sign + whole + fraction + closing
        padded += [most_fraction[len(fraction) :] + most_after[len(after) :], after.removeprefix(closing)]
    return [*padded, "".join(widest[len(parts) :])]


def joined(cell: Padded, text: Callable[[str], str], blank: Callable[[str], str]) -> str:
    return "".join(blank(part) if number % 2 else text(part) for number, part in enumerate(cell) if part)
