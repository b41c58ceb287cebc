"""The one home of vector helpers: explicit vectors for use inside kernels.

A vector takes ``+ - * / & | << >>`` and comparisons, lane by lane, with scalars repeated in every
lane. `register` and `strip` make one; other helpers take a vector `like` to learn its length::

    total = register(values)
    for i in range(0, len(values), width(total)):
        total += load_part(values, i, len(values) - i, total)
    return lane_sum(total)

Vectors run along an array's last axis, which must be contiguous; an index is an integer or a tuple.
"""

from typing import Any

from lvqsvm.kernels.simd.access import (
    broadcast,
    load,
    load_part,
    store,
    store_part,
    transpose_square,
)
from lvqsvm.kernels.simd.lanes import (
    absolute,
    add_product,
    by_precision,
    choose,
    fma,
    from_bits,
    highest_bit,
    keep_rolled,
    lane_max,
    lane_min,
    lane_numbers,
    lane_sum,
    lane_sums,
    lowest_bit,
    mask_bits,
    maximum,
    minimum,
    multiplies_pairs,
    splat,
    sqrt,
    to_bits,
    where,
    width,
)
from lvqsvm.kernels.simd.sizes import (
    cache_line,
    doubled,
    one_lane,
    register,
    register_width,
    strip,
    strip_width,
)

Vector = Any
"""The annotation of a vector inside a kernel."""
