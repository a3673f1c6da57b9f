"""Users' names as text that is safe to show."""

import re
import textwrap

from rich.cells import cell_len

_LETTERS_AN_INCH = 9
# Controls, line breaks, marks that reverse the text after them, and what no file can encode.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(label: object) -> str:
    """`label` on one line, with control characters spelled out."""
    return _UNPRINTABLE.sub(lambda found: repr(found[0])[1:-1], str(label))


def text(label: object, inches: float = 4.0, *, wrap: bool = False) -> str:
    """`label` for a figure: cut to one line, or two if it may `wrap`, and never mathematics."""
    plain = printable(label).strip()
    letters = max(4, int(_LETTERS_AN_INCH * inches * len(plain) / max(cell_len(plain), 1)))
    first = textwrap.wrap(plain, letters)[0] if wrap and plain else ""
    rest = plain[len(first) :].lstrip()
    if len(rest) > letters:  # names often differ only at the end, so it is the middle that goes
        rest = f"{rest[: letters // 2]}…{rest[-((letters - 1) // 2) :]}"
    return f"{first}\n{rest}".strip().replace("$", r"\$")
