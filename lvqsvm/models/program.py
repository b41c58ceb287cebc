"""Running parsed expressions on columns. What several of them share is computed once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.threads import map_chunks
from lvqsvm.models.expression_tokens import Token

_BAND_ROWS, _BAND_VALUES = 2**15, 2**21
"""Long columns are taken in bands, so that intermediate values stay in the cache."""

_FLOAT64 = np.dtype(np.float64)


class Step(NamedTuple):
    """Replaces the top `n_arguments` of a stack by `function` of them."""

    function: Callable[..., Any]
    n_arguments: int


Postfix = Sequence[Step | Token]


class Program:
    """Expressions as one list of values: columns, then constants, then results of operations."""

    def __init__(self, expressions: Iterable[Postfix], takes_text: bool = False) -> None:
        expressions, self._takes_text = list(expressions), takes_text
        tokens = dict.fromkeys(t for steps in expressions for t in steps if isinstance(t, Token))
        columns = [token for token in tokens if token.kind == "column"]
        constants = [token for token in tokens if token.kind != "column"]
        self.names = tuple(token.text for token in columns)
        """The columns that it reads, in order of first use."""
        self._constants = [float(t.text) if t.kind == "number" else t.text for t in constants]
        places: dict[Any, int] = {token: n for n, token in enumerate(columns + constants)}
        self._outputs = [_place_of(steps, places) for steps in expressions]
        self._operations = [(f, _picker(*at)) for f, at in list(places)[len(tokens) :]]

    def evaluate(self, columns: Mapping[str, Any]) -> list[Any]:
        """Each expression's value for each row. A bare column is not copied."""
        operands = [self._operand(name, columns[name]) for name in self.names]
        n_rows = len(operands[0]) if operands and operands[0].ndim == 1 else 0
        if n_rows <= _BAND_ROWS and n_rows * len(self._operations) <= _BAND_VALUES:
            return self._run(operands)
        computed = [place >= len(operands) for place in self._outputs]
        results = [
            np.empty(n_rows) if is_new else operands[place]
            for place, is_new in zip(self._outputs, computed, strict=True)
        ]

        def task(start: int, stop: int) -> None:
            band = self._run([operand[start:stop] for operand in operands])
            for result, values, is_new in zip(results, band, computed, strict=True):
                if is_new:
                    result[start:stop] = values

        if any(computed):
            step = min(_BAND_ROWS, _BAND_VALUES // (1 + len(self._operations)) + 1)
            map_chunks(task, n_rows, step)
        return results

    @np.errstate(all="ignore")
    def _run(self, values: list[Any]) -> list[Any]:
        values += self._constants
        for function, pick in self._operations:
            values.append(function(*pick(values)))
        return [values[place] for place in self._outputs]

    def _operand(self, name: str, column: Any) -> Array:
        values = np.asarray(column)
        is_text = values.dtype is not _FLOAT64 and values.dtype.kind not in "biuf"
        if is_text and not self._takes_text:
            raise InputError(f"The column {name!r} holds text, where numbers are needed.")
        if values.dtype is not _FLOAT64:
            values = np.strings.strip(values.astype(str)) if is_text else values.astype(_FLOAT64)
        mask = getattr(column, "_mask", np.False_)  # as np.ma.getmask, in a third of the time
        return values if mask is np.False_ else np.where(mask, "" if is_text else np.nan, values)


def _place_of(steps: Postfix, places: dict[Any, int]) -> int:
    """Where the value of these steps will lie. Operations that are new are added to `places`."""
    stack: list[int] = []
    for step in steps:
        if isinstance(step, Token):
            stack.append(places[step])
        else:
            operation = step.function, tuple(stack[-step.n_arguments :])
            stack[-step.n_arguments :] = [places.setdefault(operation, len(places))]
    return stack[0]


def _picker(first: int, *others: int) -> Callable[[list[Any]], Sequence[Any]]:
    return itemgetter(first, *others) if others else itemgetter(slice(first, first + 1))
