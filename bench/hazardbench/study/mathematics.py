"""Mathematics between dollar signs in a label: the part of TeX that both matplotlib and LaTeX can set."""

import re
from functools import cache

_DOLLAR = re.compile(r"(?<!\\)\$")
_LONGEST = 200
# matplotlib lets these pass, and LaTeX would stop at them or obey them.
_UNSAFE = re.compile(r"(?<!\\)[%#&$]|\^\^|\\\\|\\text\s*\{[^}]*[\\{^_]")


def pieces(label: str) -> list[str]:
    r"""Text and formulas in turn, starting with text. `\$` is a dollar sign."""
    parts = _DOLLAR.split(label)
    if len(parts) % 2 == 0:
        raise ValueError(r"a $ is not closed; write \$ for a dollar sign")
    for formula in parts[1::2]:
        if problem := fault_of(formula):
            raise ValueError(f"cannot set ${formula:.60}$: {problem}")
    return [part if number % 2 else part.replace(r"\$", "$") for number, part in enumerate(parts)]


@cache
def fault_of(formula: str) -> str:
    """Why a formula cannot be set, or nothing. Only commands that matplotlib knows pass, so none reads a file."""
    from matplotlib.mathtext import MathTextParser  # Only a study with mathematics waits for this import.

    if not formula.strip() or len(formula) > _LONGEST:
        return f"a formula has 1 to {_LONGEST} characters"
    if not (formula.isascii() and formula.isprintable()):
        return r"write symbols as commands, such as \tau, and put the label in 'single quotes'"
    if found := _UNSAFE.search(formula):
        return f"{found[0]} cannot stand in a formula"
    try:
        MathTextParser("path").parse(f"${formula}$")
    except ValueError as error:
        return re.sub(r"^Parse\w+: |\s*\(at char.*", "", str(error).strip().splitlines()[-1])
    except RecursionError:
        return "it is nested too deeply"
    return ""
