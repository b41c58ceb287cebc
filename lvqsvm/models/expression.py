"""Arithmetic on columns, and conditions on rows.

An expression is parsed here into steps for a stack of arrays, and each step is one of the NumPy
functions listed below. Nothing is handed to ``eval``: model files carry expressions.
"""

import dataclasses
import functools
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array
from lvqsvm.models.base import Model, require
from lvqsvm.models.expression_tokens import Token, split_list, tokenize, unreadable
from lvqsvm.models.names import find_name, matches, suggestion
from lvqsvm.models.program import Postfix, Program, Step

__all__ = ["Expression", "parse", "split_list"]

MAX_DEPTH = 50


def _is_text(value: Any) -> bool:
    return np.asarray(value).dtype.kind == "U"


# A truth value is 1, 0 or, where a number is missing, NaN: unknown, as in SQL.
def _compare(test: Callable[..., Any], left: Any, right: Any) -> Array:
    if _is_text(left) and _is_text(right):
        return 1.0 * test(left, right)
    return np.where(np.isnan(left) | np.isnan(right), np.nan, test(left, right))


def _either(left: Any, right: Any) -> Array:
    return np.where((left == 1) | (right == 1), 1.0, np.maximum(left, right))


def _both(left: Any, right: Any) -> Array:
    return 1 - _either(1 - left, 1 - right)


def _among(value: Any, *choices: Any) -> Array:
    return functools.reduce(_either, (_compare(np.equal, value, choice) for choice in choices))


_COMPARISONS = {
    "==": np.equal, "!=": np.not_equal,
    "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal,
}  # fmt: skip
_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _POWER = range(1, 9)
_OPERATORS: dict[str, tuple[int, Callable[..., Any]]] = {
    "or": (_OR, _either),
    "and": (_AND, _both),
    "in": (_COMPARISON, _among),
    **{s: (_COMPARISON, functools.partial(_compare, test)) for s, test in _COMPARISONS.items()},
    "+": (_SUM, np.add),
    "-": (_SUM, np.subtract),
    "*": (_PRODUCT, np.multiply),
    "/": (_PRODUCT, np.divide),
    "**": (_POWER, np.power),
}
_FUNCTIONS = {
    name: Step(function, function.nin)
    for name, function in {
        "log10": np.log10, "log2": np.log2, "ln": np.log, "exp": np.exp, "sqrt": np.sqrt,
        "abs": np.abs, "asinh": np.arcsinh, "sin": np.sin, "cos": np.cos, "tan": np.tan,
        "radians": np.radians, "pow": np.power, "hypot": np.hypot,
        "min": np.minimum, "max": np.maximum,
    }.items()
}  # fmt: skip
_TESTS = {
    "contains": Step(lambda text, part: 1.0 * (np.strings.find(text, part) >= 0), 2),
    "startswith": Step(lambda text, part: 1.0 * np.strings.startswith(text, part), 2),
    "missing": Step(lambda value: 1.0 * (value == "" if _is_text(value) else np.isnan(value)), 1),
}
_END = Token("end", "")


class _Parser:
    """Precedence climbing. Each method returns whether what it read is a truth value."""

    def __init__(
        self, text: str, columns: Collection[str] | None, condition: bool, where: str
    ) -> None:
        self.text, self.columns, self.condition, self.where = text, columns, condition, where
        self.tokens = [*tokenize(text, columns or (), condition), _END]
        self.position = 0
        self.steps: list[Step | Token] = []
        is_truth = self.operation(0, 0)
        if self.next != _END:
            raise self.fault(f"an operator is missing before {self.next.text!r}.")
        self.expect_truth(is_truth, wanted=condition)

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    def fault(self, fault: str) -> InputError:
        return unreadable(self.text, fault)

    def accept(self, symbol: str) -> bool:
        found = self.next == ("symbol", symbol)
        self.position += found
        return found

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            place = "at the end" if self.next == _END else f"before {self.next.text!r}"
            raise self.fault(f"{symbol!r} is missing {place}.")

    def expect_truth(self, is_truth: bool, wanted: bool) -> None:
        if wanted and not is_truth:
            raise self.fault("a comparison is needed, such as V < 18 or Type == 'G'.")
        if is_truth and not wanted:
            raise self.fault("it uses a comparison as a number.")

    def operation(self, floor: int, depth: int, bare_text: bool = False) -> bool:
        """Read operands and the operators between them that bind more tightly than `floor`."""
        if depth > MAX_DEPTH:
            raise self.fault(f"it is nested more than {MAX_DEPTH} deep.")
        is_truth = self.operand(depth, bare_text)
        while self.next.kind == "symbol" and self.next.text in _OPERATORS:
            symbol = self.next.text
            rank, function = _OPERATORS[symbol]
            if rank <= floor:
                break
            self.position += 1
            self.expect_truth(is_truth, wanted=rank < _NOT)
            if symbol == "in":
                self.steps.append(Step(function, 1 + self.arguments(depth, bare_text=True)))
            else:
                right_floor = rank - (symbol == "**")  # 2**3**2 is 2**(3**2)
                right = self.operation(right_floor, depth + 1, symbol in ("==", "!="))
                self.expect_truth(right, wanted=rank < _NOT)
                self.steps.append(Step(function, 2))
            is_truth = rank <= _COMPARISON
        return is_truth

    def operand(self, depth: int, bare_text: bool) -> bool:
        if self.accept("("):
            is_truth = self.operation(0, depth + 1)
            self.expect(")")
            return is_truth
        for symbol, rank, function in (
            ("-", _SIGN, np.negative),
            ("+", _SIGN, np.positive),
            ("not", _NOT, lambda truth: 1 - truth),
        ):
            if self.accept(symbol):
                self.expect_truth(self.operation(rank, depth + 1), wanted=rank == _NOT)
                self.steps.append(Step(function, 1))
                return rank == _NOT
        token = self.next
        if token.kind in ("symbol", "end"):
            place = "at the end" if token == _END else f"before {token.text!r}"
            raise self.fault(f"a column or a number is missing {place}.")
        if self.is_call(self.position):
            return self.call(depth)
        if token.kind in ("word", "column"):
            token = self.tokens[self.position] = self.resolve(token, bare_text)
        self.steps.append(token)
        self.position += 1
        if token.kind == "number" and self.is_call(self.position):  # 2.5log10(CR), as in print
            self.tokens.insert(self.position, Token("symbol", "*"))
        return False

    def is_call(self, position: int) -> bool:
        return self.tokens[position].kind == "word" and self.tokens[position + 1] == ("symbol", "(")

    def resolve(self, token: Token, bare_text: bool) -> Token:
        if self.columns is None:
            return Token("column", token.text)
        if bare_text and token.kind == "word" and token.text not in self.columns:
            return Token("text", token.text)  # Type==G, whose quotes a shell has taken
        return Token("column", find_name(token.text, self.columns, where=self.where))

    def call(self, depth: int) -> bool:
        name = self.next.text.lower()
        known = _FUNCTIONS | _TESTS if self.condition else _FUNCTIONS
        if name == "log":
            raise self.fault("log has two meanings, so write log10 or ln.")
        if not matches(name, known):
            raise self.fault(f"there is no function {name!r}; {suggestion(name, known)}")
        self.position += 1
        if self.arguments(depth, bare_text=False) != known[name].n_arguments:
            raise self.fault(f"{name} takes {known[name].n_arguments} argument(s).")
        self.steps.append(known[name])
        return name in _TESTS

    def arguments(self, depth: int, bare_text: bool) -> int:
        self.expect("(")
        count = 0
        while count == 0 or self.accept(","):
            self.expect_truth(self.operation(0, depth + 1, bare_text), wanted=False)
            count += 1
        self.expect(")")
        return count


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Expression(Model):
    """A parsed expression. `source` has every name quoted, so it means the same on any table."""

    kind = "expression"

    source: str
    condition: bool = False

    def check(self) -> None:
        require(isinstance(self.source, str) and self.steps, "an expression is not text")

    @functools.cached_property
    def steps(self) -> Postfix:
        """Its operands and operations, in the order for a stack."""
        return _Parser(self.source, None, self.condition, "").steps

    @functools.cached_property
    def _program(self) -> Program:
        return Program([self.steps], takes_text=self.condition)

    @property
    def names(self) -> tuple[str, ...]:
        """The columns that it reads, in order of first use."""
        return self._program.names

    def evaluate(self, columns: Mapping[str, Any]) -> Array:
        """Its value for each row of `columns`: a table, or arrays by name, perhaps masked.

        Arithmetic gives float64, which is not finite where a value is missing or the result is
        undefined, and a scalar if no column is read. A condition gives booleans, false if unknown.
        """
        try:
            (values,) = self._program.evaluate(columns)
        except TypeError:
            raise unreadable(self.source, "it mixes text with numbers.") from None
        return np.asarray(values == 1 if self.condition else values)


def parse(
    text: str,
    columns: Collection[str] | None = None,
    *,
    condition: bool = False,
    where: str = "The table",
) -> Expression:
    """Read `text`, finding its names among `columns` (of the table called `where`) if given.

    Arithmetic has ``+ - * / **``, brackets and functions such as ``log10``. A `condition` adds
    ``== != < <= > >=``, ``in (...)``, ``and or not``, 'text', contains, startswith and missing.
    """
    tokens = _Parser(text, columns, condition, where).tokens[:-1]
    return Expression(source=" ".join(map(Token.spelling, tokens)), condition=condition)
