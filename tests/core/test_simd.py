import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lvqsvm.kernels import elementary, simd

both_precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@numba.njit
def apply_functions(values, out):
    like = simd.strip(values)
    for i in range(0, len(values), simd.width(like)):
        left = len(values) - i
        lanes = simd.load_part(values, i, left, like)
        simd.store_part(out, (0, i), left, elementary.exp2(lanes))
        simd.store_part(out, (1, i), left, elementary.logistic(lanes))
        simd.store_part(out, (2, i), left, elementary.tanh(lanes))


@both_precisions
def test_elementary_functions_match_numpy(dtype):
    values = np.linspace(-40, 40, 10_001).astype(dtype)
    out = np.empty((3, len(values)), dtype)
    apply_functions(values, out)
    exact, rounding = values.astype(float), np.finfo(dtype).eps
    assert_allclose(out[0], np.exp2(exact), rtol=5 * rounding)
    assert_allclose(out[1], 1 / (1 + np.exp(-exact)), rtol=0, atol=3 * rounding)
    assert_allclose(out[2], np.tanh(exact), rtol=0, atol=6 * rounding)
    assert out[0, 5000] == 1


@numba.njit
def transpose(source, target):
    side = simd.width(simd.register(source))
    n_rows, n_columns = source.shape
    for i in range(0, n_rows, side):
        for j in range(0, n_columns, side):
            shape = n_rows - i, n_columns - j
            simd.transpose_square(source, (i, j), shape, target, (j, i), n_rows - i)


@both_precisions
def test_transpose_writes_its_block_and_nothing_else(rng, dtype):
    for n_rows, n_columns in [(1, 1), (16, 16), (37, 10), (5, 50)]:
        source = rng.normal(size=(n_rows, n_columns)).astype(dtype)
        target = np.zeros((n_columns + 20, n_rows + 20))
        transpose(source, target)
        assert_array_equal(target, np.pad(source.T, (0, 20)))


@numba.njit
def summarise(values):
    lanes = simd.load(values, 0, simd.register(values))
    first_negative = simd.lowest_bit(simd.mask_bits(lanes < 0))
    n_nan = simd.lane_sum(simd.where(simd.sqrt(lanes) != simd.sqrt(lanes), 1, lanes * 0))
    least, greatest = simd.lane_min(lanes), simd.lane_max(simd.absolute(lanes))
    return simd.width(lanes), least, greatest, first_negative, n_nan


@both_precisions
def test_reductions_and_masks(rng, dtype):
    values = rng.normal(size=16).astype(dtype)
    width, *found = summarise(values)
    used = values[:width]
    assert found == [used.min(), abs(used).max(), np.argmax(used < 0), (used < 0).sum()]


@numba.njit
def sum_both_ways(values, out):
    like = simd.strip(values)
    a, b = simd.load(values, (0, 0), like), simd.load(values, (1, 0), like)
    c, d = simd.load(values, (2, 0), like), simd.load(values, (3, 0), like)
    simd.store(out, (0, 0), simd.lane_sums(a, b, c, d))
    out[1] = simd.lane_sum(a), simd.lane_sum(b), simd.lane_sum(c), simd.lane_sum(d)


@both_precisions
def test_four_sums_at_once_equal_each_alone(rng, dtype):
    values, out = rng.normal(size=(4, simd.strip_width(dtype))).astype(dtype), np.empty((2, 4))
    sum_both_ways(values, out)
    assert_array_equal(out[0], out[1])
    assert_allclose(out[0], values.sum(axis=1), atol=1e-5)
