"""Cutting an expression into numbers, symbols, text and the names of columns.

Catalogues name columns ``B-V``, ``X.ray``, ``2MASS J`` or ``[Fe/H]``, so where a name ends can be
told only from the names that the table has.
"""

import itertools
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from lvqsvm.errors import InputError
from lvqsvm.models.names import matches

MAX_LENGTH = 100_000
MAX_TOKENS = 2_000

_QUOTED = r"`(?:[^`]|``)*`|'(?:[^']|'')*'|\"(?:[^\"]|\"\")*\""
_WORD = r"[^\W\d][\w.]*"
_TOKEN = re.compile(
    rf"(?P<quoted>{_QUOTED})"
    r"|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    rf"|(?P<word>{_WORD})"
    r"|(?P<symbol>\*\*|[<>=!]=|&&|\|\||[-+*/^(),<>=&|!~\N{MINUS SIGN}])"
)
_SPELLINGS = {
    "^": "**", "\N{MINUS SIGN}": "-", "=": "==",
    "&": "and", "&&": "and", "|": "or", "||": "or", "!": "not", "~": "not",
}  # fmt: skip
_KEYWORDS = ("and", "or", "not", "in")


class Token(NamedTuple):
    """`kind` is number, symbol, text, column (a name for certain) or word (perhaps a name)."""

    kind: str
    text: str

    def spelling(self) -> str:
        """Text that gives this token whatever the table's columns are."""
        quote = {"column": "`", "text": "'"}.get(self.kind)
        return quote + self.text.replace(quote, 2 * quote) + quote if quote else self.text


def unreadable(text: str, fault: str) -> InputError:
    """The error for a mistake in the expression `text`."""
    shown = text if len(text) <= 80 else f"{text[:77]}..."
    return InputError(f"Cannot read the expression {shown!r}: {fault}")


def tokenize(text: str, columns: Collection[str], condition: bool) -> list[Token]:
    """The tokens of `text`. Quotes hold a name, except that ' and " hold text in a `condition`."""
    if text.strip() in columns:
        return [Token("column", text.strip())]
    if len(text) > MAX_LENGTH:
        raise unreadable(text, f"it is longer than {MAX_LENGTH:,} characters.")
    tokens = list(itertools.islice(_scan(text, columns, condition), MAX_TOKENS + 1))
    if len(tokens) > MAX_TOKENS:
        raise unreadable(text, f"it has more than {MAX_TOKENS:,} names, numbers and signs.")
    return tokens


def _scan(text: str, columns: Collection[str], condition: bool) -> Iterator[Token]:
    odd_names = [name for name in columns if name in text and _needs_help(name, columns)]
    odd_names.sort(key=len, reverse=True)
    position = 0
    while position < len(text):
        if text[position].isspace():
            position += 1
        elif name := next((n for n in odd_names if _stands_at(n, text, position)), None):
            yield Token("column", name)
            position += len(name)
        elif found := _TOKEN.match(text, position):
            yield _token(str(found.lastgroup), found.group(), condition)
            position = found.end()
        elif text[position] in "`'\"":
            raise unreadable(text, f"the quote {text[position]} is not closed.")
        else:
            raise unreadable(text, f"{text[position]!r} has no meaning outside a quoted name.")


def _token(kind: str, text: str, condition: bool) -> Token:
    if kind == "quoted":
        quote = text[0]
        kind = "text" if condition and quote != "`" else "column"
        return Token(kind, text[1:-1].replace(2 * quote, quote))
    if kind == "word" and condition and text.lower() in _KEYWORDS:
        return Token("symbol", text.lower())
    return Token(kind, _SPELLINGS.get(text, text))


def _needs_help(name: str, columns: Collection[str]) -> bool:
    """Whether `name` is neither one word nor arithmetic on numbers and other columns.

    Beside columns B and V, ``2*B-V`` means what it says even if a column is named ``B-V``.
    """
    if re.fullmatch(_WORD, name) or re.fullmatch(r"[-+*/^(),.\s\d]*", name):
        return False
    parts = re.split(r"[-+*/]", name)
    return len(parts) == 1 or not all(matches(part, columns) for part in parts)


def _stands_at(name: str, text: str, position: int) -> bool:
    end = position + len(name)
    return text.startswith(name, position) and not re.fullmatch(r"\w\w", text[end - 1 : end + 1])


def split_list(text: str) -> list[str]:
    """The items of a list of expressions: commas inside brackets or quotes do not count."""
    items, start, depth = [], 0, 0
    # A quote straight after a letter is a prime, as in the SDSS magnitudes g' and r'.
    for found in re.finditer(rf"(?<![\w'])(?:{_QUOTED})|[(),]", text):
        depth += {"(": 1, ")": -1}.get(found.group(), 0)
        if found.group() == "," and depth <= 0:
            items.append(text[start : found.start()])
            start = found.end()
    return [item.strip() for item in (*items, text[start:]) if item.strip()]
