import ast
import operator
import random

import numpy as np
import pytest

from lvqsvm.errors import InputError
from lvqsvm.models.expression import Expression, parse, split_list

NAMES = ["B", "V", "B-V", "U-B", "X.ray", "2MASS J", "[Fe/H]", "g'", "a`b", "3", "\N{DEGREE SIGN}C"]
TABLE = {name: np.array([2.0 + 3 * number]) for number, name in enumerate(NAMES)}


def value(text, table=TABLE, **options):
    return parse(text, table, **options).evaluate(table).tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("B-V", 8),  # the whole text is a column's name
        ("B - V", -3),
        ("2*B-V", -1),  # B and V are columns, so this is arithmetic
        ("2*`B-V`", 16),
        ("2*U-B", 22),  # U is not, so this is the column
        ("X.ray/b", 7),
        ("2MASS J-2", 15),
        ("[Fe/H]+g'", 43),
        ("'B-V'+\"X.ray\"+`a``b`", 48),
        ("3", 29),
        ("3*`3`", 87),
        ("\N{DEGREE SIGN}C\N{MINUS SIGN}B", 30),
        ("V+2.5log10(50*B)", 10),
        ("-B^2", -4),
        ("B**3**2", 512),
        ("B**-1", 0.5),
        ("max(B, min(V, 4))", 4),
    ],
)
def test_any_column_name_can_be_used(text, expected):
    assert value(text) == [expected]


def test_a_parsed_expression_means_the_same_on_any_table():
    expression = Expression(source=parse("B-V", ["B", "V"]).source)
    assert expression.names == ("B", "V")
    assert expression.evaluate(TABLE) == [-3]


def test_missing_and_undefined_values_are_not_finite():
    table = {"CR": np.ma.array([1, 0, -1, 5], mask=[0, 0, 0, 1], dtype=">i2")}
    assert np.isfinite(value("log10(CR)", table)).tolist() == [True, False, False, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("X.rey+1", "did you mean 'X.ray'"),
        ("lg10(B)", "did you mean 'log10'"),
        ("log(B)", "log10 or ln"),
        ("(B", "is missing at the end"),
        ("B V", "operator is missing"),
        ("", "missing at the end"),
        ("`B", "not closed"),
        ("B > 1", "comparison as a number"),
        ("min(B)", "takes 2"),
        ("__import__('os')", "no function"),
        ("B.real", "no column"),
        ("B[0]", "no meaning"),
        ("(" * 60 + "B" + ")" * 60, "nested more than 50"),
        ("-" * 900 + "B", "nested more than 50"),
        ("B**" * 900 + "B", "nested more than 50"),
        ("B+" * 2000 + "B", "more than 2,000"),
        (" " * 200_000 + "B+V", "longer than"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(InputError, match=message):
        parse(text, TABLE)


def test_the_longest_sum_needs_no_recursion():
    assert value("+".join(["B"] * 1000)) == [2000]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Type == 'G'", [1, 0, 0]),
        ("Type=G", [1, 0, 0]),
        ("Type in (G, 'Sy 1') & V != 9", [1, 1, 0]),
        ("not V < 10", [0, 1, 0]),  # unknown where V is missing
        ("V > 10 or missing(Type)", [0, 1, 1]),
        ("not (V > 10 and Type == Q)", [1, 1, 1]),
        ("contains(Type, 'y') | startswith(Type, 'G')", [1, 1, 0]),
    ],
)
def test_conditions(text, expected):
    table = {
        "Type": np.ma.array([b"G  ", b"Sy 1", b"G"], mask=[0, 0, 1]),
        "V": np.array([5, 15, np.nan]),
    }
    assert value(text, table, condition=True) == expected


@pytest.mark.parametrize("text", ["Type > 3", "Type + 1 > 3", "V", "V > 1 and 2"])
def test_a_condition_keeps_text_numbers_and_truth_apart(text):
    with pytest.raises(InputError):
        value(text, {"Type": np.array(["G"]), "V": np.ones(1)}, condition=True)


def test_lists_split_outside_brackets_and_quotes():
    assert split_list(" g',r'-i', min(a,b),`c,d`, ") == ["g'", "r'-i'", "min(a,b)", "`c,d`"]


def random_text(rng, depth):
    choice = rng.random()
    if depth == 0 or choice < 0.2:
        return rng.choice(["x", "y", "2", "0.5", "1e-1", ".25"])
    inner = random_text(rng, depth - 1)
    if choice < 0.45:
        return rng.choice(["-{}", "+{}", "({})", "abs({})", "log10( {} )"]).format(inner)
    return inner + rng.choice(["+", "-", "*", " / ", "**"]) + random_text(rng, depth - 1)


def by_pythons_grammar(node, table):
    operators = {
        ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
        ast.Div: operator.truediv, ast.Pow: operator.pow,
        ast.USub: operator.neg, ast.UAdd: operator.pos,
    }  # fmt: skip
    match node:
        case ast.BinOp(left, op, right):
            sides = [by_pythons_grammar(side, table) for side in (left, right)]
            return operators[type(op)](*sides)
        case ast.UnaryOp(op, operand):
            return operators[type(op)](by_pythons_grammar(operand, table))
        case ast.Call(function, [argument]):
            return getattr(np, function.id)(by_pythons_grammar(argument, table))
        case ast.Name(name):
            return table[name]
    return np.float64(node.value)


def test_random_arithmetic_follows_pythons_precedence():
    rng, table = random.Random(0), {"x": np.array([0.7, 3.0]), "y": np.array([1.3, -2.0])}
    for _ in range(1000):
        text = random_text(rng, 4)
        with np.errstate(all="ignore"):
            expected = by_pythons_grammar(ast.parse(text, mode="eval").body, table)
        np.testing.assert_allclose(value(text, table), expected, rtol=1e-9, err_msg=text)


@pytest.mark.parametrize("condition", [False, True])
def test_random_text_gives_a_value_or_a_plain_error(condition):
    pieces = [
        *"()+-*/^,`'\"<>=!&|. e1",
        *NAMES,
        "T",
        "'a'",
        "in",
        "not ",
        "abs(",
        "contains(",
        "==",
    ]
    rng, table, n_read = random.Random(1), TABLE | {"T": np.array(["a"])}, 0
    for _ in range(10_000):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 7)))
        try:
            result = parse(text, table, condition=condition).evaluate(table)
        except InputError:
            continue
        assert result.dtype == (bool if condition else float), text
        n_read += 1
    assert n_read > 10
