import pickle

import numpy as np
import pytest
import simdkalman
from astropy import units
from astropy.io import fits
from astropy.utils.masked import Masked
from filterpy.kalman import KalmanFilter as FilterpyFilter
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

import lvqsvm
from lvqsvm import InputError, KalmanFilter
from lvqsvm.kernels import kalman_filter as kernels
from lvqsvm.kernels.arrays import native
from lvqsvm.kernels.kalman_variances import measure_rows, misfit_rows
from lvqsvm.models.kalman_filter import KalmanFilterModel


def plain_filter(x, q, r, a=1.0, c=1.0, smooth=False):
    """The printed recursion for one spectrum: the states, and -2 log likelihood less a constant."""
    r = np.broadcast_to(r, x.shape)
    good = np.isfinite(x) & np.isfinite(r) & (r >= 0)
    y, P, misfit = np.full(len(x), np.nan), np.full(len(x), np.nan), 0.0
    if not good.any():
        return y, misfit
    first = good.argmax()
    y[first], P[first] = x[first] / c, r[first] / c**2
    for k in range(first + 1, len(x)):
        y[k], P[k] = a * y[k - 1], a**2 * P[k - 1] + q
        if good[k]:
            spread, innovation = c**2 * P[k] + r[k], x[k] - c * y[k]
            b = c * P[k] / spread
            y[k], P[k] = y[k] + b * innovation, (1 - c * b) * P[k]
            misfit += np.log(spread) + innovation**2 / spread
    for k in range(len(x) - 2, first - 1, -1) if smooth else ():
        y[k] += a * P[k] / (a**2 * P[k] + q) * (y[k + 1] - a * y[k])
    y[:first] = y[first]
    return y, misfit


def random_walks(rng, shape, q=1e-4, r=1e-2):
    truth = 10 + np.cumsum(rng.normal(0, q**0.5, shape), axis=1)
    return truth, truth + rng.normal(0, r**0.5, shape)


def rms(difference):
    return np.sqrt(np.nanmean(np.square(difference)))


@pytest.fixture
def flux(rng):
    return random_walks(rng, (37, 403))[1]


@pytest.fixture
def holed(flux):
    flux = flux.copy()
    flux[0, 0] = flux[1, 100:150] = flux[2] = flux[3, -9:] = flux[20, :30] = np.nan
    flux[21, 300], flux[22, 7] = np.inf, -np.inf
    return flux


@parametrize_with_checks([KalmanFilter(), KalmanFilter(0.1, 1.0, smooth=False)])
def test_is_a_scikit_learn_transformer(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(24))
def test_matches_the_printed_recursion(seed):
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, 7, 16, 17, 35]), rng.choice([1, 2, 15, 16, 33, 250])
    X = rng.normal(3, 1, shape)
    X[rng.random(shape) < rng.choice([0, 0.01, 0.6])] = np.nan
    q, r = rng.choice([0, 1e-3, 0.3, 50]), 10 ** rng.uniform(-2, 1)
    a, c, smooth = rng.choice([1, 0.9, -0.5, 1.02]), rng.choice([1, 2.5, -0.3]), bool(seed % 2)
    variance = r * 10 ** rng.uniform(-1, 1, shape) if seed % 3 == 0 else None
    noises = np.full(shape, r) if variance is None else variance
    wanted = [
        plain_filter(x, q, noise, a, c, smooth)[0] for x, noise in zip(X, noises, strict=True)
    ]
    found = KalmanFilter(q, r, smooth, a, c).fit_transform(X, variance=variance)
    assert_allclose(found, wanted, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("n_pixels", [4096, 4097, 9000])
def test_smooths_spectra_longer_than_its_memory(rng, n_pixels):
    x = random_walks(rng, (1, n_pixels))[1][0]
    x[4000:4090] = np.nan
    wanted = plain_filter(x, 1e-4, 1e-2, smooth=True)[0]
    KalmanFilterModel(process_var=1e-4, noise_var=1e-2).transform(x, out=x)
    assert_allclose(x, wanted, rtol=1e-12)


def test_matches_simdkalman_across_gaps(flux):
    flux[:, 50:100] = flux[::2, 200] = np.nan
    q, r = 1e-4, 1e-2
    peer = simdkalman.KalmanFilter([[1]], [[q]], [[1]], r).compute(
        flux[:, 1:], 0, flux[:, :1, None], [[r + q]], filtered=True
    )
    for smooth, wanted in ((False, peer.filtered), (True, peer.smoothed)):
        found = KalmanFilter(q, r, smooth).fit_transform(flux)
        assert_allclose(found[:, 1:], wanted.states.mean[..., 0], rtol=1e-12)


def test_matches_filterpy_with_a_variance_for_each_pixel(flux, rng):
    x, variance, a, c, q = flux[0], rng.uniform(0.01, 1, flux.shape[1]), 0.98, 2.0, 0.05
    peer = FilterpyFilter(1, 1)
    peer.F[:], peer.H[:], peer.Q[:], peer.x[:], peer.P[:] = a, c, q, x[0] / c, variance[0] / c**2
    means, covariances, *_ = peer.batch_filter(x[1:], Rs=list(variance[1:]))
    smoothed = peer.rts_smoother(means, covariances)[0]
    found = KalmanFilter(q, a=a, c=c).fit_transform(x, ivar=1 / variance)
    assert_allclose(found[1:], smoothed.ravel(), rtol=1e-11)


def test_likelihoods_match_the_printed_recursion(holed, rng):
    noise = rng.uniform(0.005, 0.02, holed[:4].shape)
    candidates, found = np.tile(np.logspace(-9, 3, 32), (4, 1)), np.empty((4, 32))
    dynamics = kernels.Dynamics(0.999, 1.5, False)
    misfit_rows(native(holed[:4]), native(noise), dynamics, candidates, found)
    for row, column in np.ndindex(4, 8):
        _, wanted = plain_filter(holed[row], candidates[row, 4 * column], noise[row], 0.999, 1.5)
        assert found[row, 4 * column] == pytest.approx(wanted, rel=1e-9)


def test_levels_and_noise_match_numpy(holed):
    levels, noise = np.empty((2, len(holed)))
    measure_rows(native(holed), None, kernels.Dynamics(1.0, 1.0, False), levels, noise)
    x = np.ma.masked_invalid(holed)
    bends = np.diff(x, 2)
    rises = np.ma.array(np.diff(x)[:, 1:], mask=bends.mask)
    wanted = np.pi / 2 * (abs(bends).mean(axis=1) ** 2 / 2 - abs(rises).mean(axis=1) ** 2)
    assert_allclose(levels, abs(x).mean(axis=1).filled(0))
    assert_allclose(noise, wanted.filled(0))
    assert np.median(noise) == pytest.approx(1e-2, rel=0.1)


@pytest.mark.parametrize(
    "settings", [{}, {"process_var": 1e-3, "noise_var": 1e-2, "smooth": False}]
)
def test_a_row_does_not_depend_on_its_batch(holed, rng, settings):
    model = KalmanFilter(**settings).fit(holed).model_
    together = model.transform(holed)
    assert_array_equal([model.transform(row) for row in holed], together)
    order = rng.integers(len(holed), size=500)
    assert_array_equal(model.transform(holed[order]), together[order])
    with lvqsvm.thread_limit(1):
        assert_array_equal(model.transform(holed[order]), together[order])


def test_gaps_only_predict(holed):
    found = KalmanFilter(smooth=False).fit_transform(holed)
    assert np.isnan(found[2]).all()
    assert np.isfinite(np.delete(found, 2, axis=0)).all()
    assert_array_equal(found[1, 100:150], found[1, 99])
    assert_array_equal(found[20, :31], holed[20, 30])


def test_every_way_to_mark_a_gap_gives_one_result(holed):
    gaps = ~np.isfinite(holed)
    junk = np.where(gaps, -9999.0, holed)
    wanted = KalmanFilter().fit_transform(holed)
    masked = np.ma.array(junk, mask=gaps)
    for marked in (masked, list(masked), Masked(junk * units.Jy, gaps)):
        assert_array_equal(KalmanFilter().fit_transform(marked), wanted)
    wanted = KalmanFilter().fit_transform(holed, variance=0.25)
    for noise in (
        {"ivar": np.where(gaps, 0, 4)},
        {"variance": np.where(gaps, np.inf, 0.25)},
        {"variance": np.where(gaps, -1, 0.25)},
        {"variance": np.ma.array(np.full(gaps.shape, 0.25), mask=gaps)},
    ):
        assert_array_equal(KalmanFilter().fit_transform(junk, **noise), wanted)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-5)])
def test_the_unit_of_flux_does_not_matter(holed, rng, dtype, tolerance):
    wanted = KalmanFilter().fit_transform(holed)
    for scales in (1e-17, 1e17, 10 ** rng.uniform(-25, 5, (len(holed), 1))):
        found = KalmanFilter().fit_transform((holed * scales).astype(dtype))
        assert found.dtype == dtype
        assert_allclose(found / scales, wanted, rtol=tolerance)
    given = KalmanFilter(1e-38, 1e-36).fit_transform((holed * 1e-17).astype(dtype))
    assert_allclose(given * 1e17, KalmanFilter(1e-4, 1e-2).fit_transform(holed), rtol=tolerance)


@pytest.mark.parametrize("q", [1e-6, 1e-4, 1e-2, 1e-1])
def test_learned_variances_do_nearly_as_well_as_the_true_ones(rng, q):
    truth, flux = random_walks(rng, (20, 2000), q)
    truth, flux = truth + 100, flux + 100
    best = rms(KalmanFilter(q, 1e-2).fit_transform(flux) - truth)
    assert rms(KalmanFilter().fit_transform(flux) - truth) < 1.05 * best


def test_learns_from_the_few_rows_that_are_not_blank(rng):
    flux = np.zeros((200, 3000))
    flux[101] = random_walks(rng, (1, 3000))[1]
    assert KalmanFilter().fit(flux).process_var_ == KalmanFilter().fit(flux[[101]]).process_var_


def test_a_filter_learned_on_clean_spectra_cleans_noisy_ones(data, rng):
    clean = fits.getdata(data / "spectra/miles/miles.fits", "SPECTRA")["flux"][:100, 400:3600]
    clean = clean / np.nanmean(clean, axis=1, keepdims=True)
    noisy = clean + rng.normal(0, 0.2, clean.shape)
    fitted = KalmanFilter().fit(clean)
    assert rms(fitted.transform(clean) - clean) < 0.005
    assert rms(fitted.transform(noisy) - clean) < 0.45 * rms(noisy - clean)


def test_the_smoother_leaves_a_line_where_it_is():
    pixels = np.arange(401)
    depth = np.exp(-0.5 * ((pixels - 200) / 5) ** 2)
    forward, smoothed = (KalmanFilter(1, 100, s).fit_transform(1 - depth) for s in (False, True))
    assert forward.argmin() > 203
    assert smoothed.argmin() == 200


def test_flat_rows_stay_flat():
    flat = np.repeat([[0.0], [3.0], [-1e-17]], 50, axis=1)
    assert_allclose(KalmanFilter().fit_transform(flat), flat, rtol=1e-14)
    assert_allclose(KalmanFilter(0, 0).fit_transform(flat), flat, rtol=1e-14)


def test_array_layouts_give_one_result_and_are_not_changed(flux):
    whole = np.round(flux * 100)
    fitted = KalmanFilter().fit(whole)
    wanted = fitted.transform(whole)
    strided = np.repeat(whole, 2, axis=1)[:, ::2]
    for X in (whole.astype(">f8"), whole.astype(">i2"), np.asfortranarray(whole), strided):
        assert_array_equal(fitted.transform(X), wanted)
        assert_array_equal(fitted.model_.transform(X), wanted)
        assert_array_equal(X, whole)
    assert_array_equal(fitted.transform(whole.astype(">f4")), wanted.astype(np.float32))
    assert fitted.transform(whole, out=whole) is whole
    assert_array_equal(whole, wanted)


def test_survives_its_file_and_pickle(holed, tmp_path):
    fitted = KalmanFilter(a=0.999).fit(holed)
    lvqsvm.save(fitted, tmp_path / "filter.model")
    for model in (lvqsvm.load(tmp_path / "filter.model"), pickle.loads(pickle.dumps(fitted))):
        assert_array_equal(model.transform(holed), fitted.transform(holed))
    assert fitted.model_.describe()["method"] == "Kalman smoother"


def test_mistakes_are_named(flux):
    model = KalmanFilter().fit(flux).model_
    for message, arguments in {
        "keep one": {"variance": 1, "ivar": 1},
        "ivar has shape": {"ivar": np.ones(5)},
        "out must be": {"out": np.empty(flux.shape, np.float32)},
        "one spectrum a row": {"X": flux[np.newaxis]},
        "rows of one length": {"X": [[1, 2], [3]]},
        "overlaps": {"X": flux[1:], "out": flux[:-1]},
    }.items():
        with pytest.raises(InputError, match=message):
            model.transform(**{"X": flux} | arguments)
    with pytest.raises(InputError, match="c cannot be 0"):
        KalmanFilter(c=0).fit(flux)
    with pytest.raises(InputError, match="negative"):
        KalmanFilterModel(process_var=-1.0)
