"""Elementary functions of vectors. LLVM would call the scalar ones, a lane at a time."""

import math

from lvqsvm.kernels.compiler import inline
from lvqsvm.kernels.simd import (
    Vector,
    by_precision,
    fma,
    from_bits,
    maximum,
    minimum,
    splat,
    to_bits,
)

LOG2_E = 1 / math.log(2)

# Series for 2^f on [-1/2, 1/2], highest power first, from Chebyshev fits of (2^f - 1) / f. Their
# relative errors are 3e-7 and 7e-16, and they give exactly 1 at f = 0.
_SINGLE = (
    0.0013381302537320797, 0.009666368515385448, 0.05550381013796457, 0.2402234903802036,
    0.6931471805599453, 1.0,
)  # fmt: skip
_DOUBLE = (
    7.070977866508138e-09, 1.0205905413765595e-07, 1.3215451633221434e-06, 1.5252672924850737e-05,
    0.00015403530424776529, 0.0013333558200794592, 0.009618129107618665, 0.05550410866465167,
    0.24022650695910075, 0.6931471805599462, 1.0,
)  # fmt: skip


@inline
def _reduce(power: Vector) -> tuple[Vector, Vector]:
    """The fraction of `power`, from -1/2 to 1/2, and its whole part in a float's exponent bits."""
    # Adding 1.5 * 2^digits rounds to an integer and leaves that integer in the low bits.
    magic = by_precision(power, 1.5 * 2.0**23, 1.5 * 2.0**52)
    shifted = power + magic
    return power - (shifted - magic), to_bits(shifted) << by_precision(power, 23, 52)


@inline
def unguarded_exp2(power: Vector) -> Vector:
    """`exp2` for powers that are known to give normal numbers."""
    fraction, exponent = _reduce(power)
    terms = by_precision(power, _SINGLE, _DOUBLE)
    series = splat(terms[0], power)
    for i in range(1, len(terms)):
        series = fma(series, fraction, terms[i])
    return from_bits(to_bits(series) + exponent)


@inline
def exp2(power: Vector) -> Vector:
    """2^power, for power up to 127. NaN must be caught by the caller.

    It levels off at 2^-60 (float32) or 2^-200 (float64), so that products of its results do not
    become subnormal, which is a hundred times slower on some CPUs.
    """
    return unguarded_exp2(maximum(power, by_precision(power, -60.0, -200.0)))


@inline
def logistic(value: Vector) -> Vector:
    """1 / (1 + exp(-value)): Zhang & Zhao (2004), Eq. 20.

    Each update in training waits for it, so its series runs as two chains, the odd and even terms.
    """
    fraction, exponent = _reduce(maximum(minimum(value * -LOG2_E, 60.0), -60.0))
    terms, square = by_precision(value, _SINGLE, _DOUBLE), fraction * fraction
    odd, even = splat(terms[0], value), splat(terms[1], value)
    for i in range(2, len(terms)):
        odd, even = even, fma(odd, square, terms[i])
    return 1.0 / (1.0 + from_bits(to_bits(fma(odd, fraction, even)) + exponent))


@inline
def tanh(value: Vector) -> Vector:
    """The hyperbolic tangent, to an absolute error of a few units of rounding."""
    return fma(logistic(value + value), 2.0, -1.0)
