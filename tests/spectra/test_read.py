import gzip
import tarfile

import numpy as np
import pytest
from astropy import units
from astropy.io import fits
from astropy.table import Table

from lvqsvm import InputError
from lvqsvm.spectra import Spectrum, read_spectra, text_file

WAVE = np.arange(4000.0, 4100.0, 2.5)
FLUX = np.round(2 + np.sin(WAVE), 3)
LOG_WAVE = 10 ** (3.6 + 1e-4 * np.arange(len(WAVE)))


def lines(pattern, wave=WAVE, flux=FLUX):
    return "".join(pattern.format(w=w, f=f) + "\n" for w, f in zip(wave, flux, strict=True))


TEXTS = {
    "bare": lines("{w} {f}"),
    "fixed width": lines("{w:12.3f}{f:14.5E}"),
    "fortran": lines("{w:.5E} {f:.5E}").replace("E", "D"),
    "csv": "Wavelength,Flux\n" + lines("{w},{f}"),
    "quoted": '\ufeff"wave","flux"\r\n' + lines('"{w}","{f}"\r'),
    "swapped": "FLUX, Wavelength (A)\n" + lines("{f}, {w}"),
    "indexed": ",wave,flux\n" + lines("0,{w},{f}"),
    "title": "Night 3\n2024\n\nwave\tflux\n\n" + lines("{w}\t{f}") + "\t\nSource: my notes\n",
    "counted": "40\n" + lines("{w} {f} 7"),
    "semicolons": "lambda;flux\n" + lines("{w};{f};").replace(".", ",") + ";;\n",
    "decimal commas": lines("{w}\t{f}").replace(".", ","),
    "thousands": "wave,flux\n" + lines('"{w:,.1f}",{f}'),
    "notes": "wave,flux,note\n" + lines("{w},{f},looks fine"),
    "remarks": "# slit 200 micron\n" + lines("{w} {f} # fine"),
    "reversed": lines("{w} {f}", WAVE[::-1], FLUX[::-1]),
    "nm by size": lines("{w} {f}", WAVE / 10),
    "micron by size": lines("{w} {f}", WAVE / 1e4),
    "flux per nm": "wavelength,flux (W/m2/nm)\n" + lines("{w},{f}"),
    "log": "loglam flux\n" + lines("{w} {f}", np.log10(WAVE)),
}


def only(path):
    (spectrum,) = read_spectra(path)
    return spectrum


def assert_same(spectrum, wave=WAVE):
    np.testing.assert_allclose(spectrum.wavelength, wave, rtol=1e-9)
    np.testing.assert_allclose(spectrum.flux, FLUX, rtol=1e-6)


@pytest.mark.parametrize("form", TEXTS)
def test_text_as_people_save_it(tmp_path, form):
    (tmp_path / "a.txt").write_text(TEXTS[form], encoding="utf-8")
    assert_same(only(tmp_path / "a.txt"))


@pytest.mark.parametrize("mark", [".", " ", "\u00a0"])
def test_grouped_thousands_with_decimal_commas(tmp_path, mark):
    rows = (f"4{mark}00{i},5;1{mark}234,{i}\n" for i in range(3))
    (tmp_path / "a.csv").write_text("".join(rows), encoding="utf-8")
    spectrum = only(tmp_path / "a.csv")
    np.testing.assert_allclose(spectrum.wavelength, [4000.5, 4001.5, 4002.5])
    np.testing.assert_allclose(spectrum.flux, [1234.0, 1234.1, 1234.2])


def test_a_named_unit_beats_the_size_of_the_numbers(tmp_path):
    (tmp_path / "a.txt").write_text("# Wavelength [nm]  Amplitude\n" + lines("{w} {f}"))
    assert_same(only(tmp_path / "a.txt"), WAVE * 10)


def test_empty_cells_and_zero_inverse_variance_are_gaps(tmp_path):
    (tmp_path / "a.csv").write_text("wave,flux,ivar\n4000,,4\n4001,2,4\n4002,3,0\n4003,NaN,4\n")
    spectrum = only(tmp_path / "a.csv")
    np.testing.assert_array_equal(spectrum.flux, [np.nan, 2, np.nan, np.nan])
    assert spectrum.error[1] == 0.5


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lines("{f}"), "no wavelength solution"),
        (lines("{w} {f}", np.arange(40)), "no wavelength solution"),
        (lines("{f} {w}"), "not in order"),
        (lines("{w} {f}") + "4100 1.2x\n", "line 41"),
        (lines("{w} {f}") + "second star\n" + lines("{w} {f}"), "line 41"),
        ("", "no rows of numbers"),
        (lines("{w} {f}").encode("utf-16").decode("latin-1"), "UTF-8"),
    ],
)
def test_text_that_cannot_be_read_says_why(tmp_path, text, cause):
    (tmp_path / "a.txt").write_text(text, encoding="latin-1")
    with pytest.raises(InputError, match=rf"a\.txt.*{cause}"):
        read_spectra(tmp_path / "a.txt")


def test_text_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text_file, "MAX_TEXT_BYTES", 100)
    (tmp_path / "a.txt").write_text(TEXTS["bare"])
    with pytest.raises(InputError, match="too much"):
        read_spectra(tmp_path / "a.txt")


def image(data=FLUX, **cards):
    return fits.PrimaryHDU(data, fits.Header({k.replace("DC_", "DC-"): cards[k] for k in cards}))


def table(**columns):
    return fits.HDUList([fits.PrimaryHDU(), fits.table_to_hdu(Table(columns))])


FITS = {
    "reference pixel": (image(CRVAL1=4025.0, CDELT1=2.5, CRPIX1=11), WAVE),
    "cd": (image(CRVAL1=400.0, CD1_1=0.25, CDELT1=1.0, CUNIT1="nm"), WAVE),
    "reversed": (image(FLUX[::-1], CRVAL1=WAVE[-1], CDELT1=-2.5), WAVE),
    "two axes": (image(FLUX[None], CRVAL1=4000.0, CDELT1=2.5, CTYPE1="LINEAR"), WAVE),
    "bands": (image(np.stack([FLUX, WAVE])[:, None], CRVAL1=4000.0, CDELT1=2.5), WAVE),
    "iraf log": (image(CRVAL1=3.6, CDELT1=1e-4, DC_FLAG=1), LOG_WAVE),
    "coefficients": (image(COEFF0=3.6, COEFF1=1e-4), LOG_WAVE),
    "standard log": (
        image(CRVAL1=10**3.6, CDELT1=10**3.6 * 1e-4 * np.log(10), CTYPE1="AWAV-LOG"),
        LOG_WAVE,
    ),
    "two rows": (image(np.stack([WAVE, FLUX])), WAVE),
    "two columns": (image(np.column_stack([WAVE, FLUX])), WAVE),
    "extensions": (fits.HDUList([image(), fits.ImageHDU(WAVE, name="WAVE")]), WAVE),
    "loglam": (table(loglam=np.log10(LOG_WAVE), flux=FLUX, ivar=FLUX), LOG_WAVE),
    "one row": (table(WAVE=WAVE[None] / 10 * units.nm, FLUX=FLUX[None]), WAVE),
    "jansky": (table(wave=WAVE, flux=FLUX * (WAVE / WAVE.mean()) ** 2 * units.Jy), WAVE),
}


@pytest.mark.parametrize("form", FITS)
def test_fits_layouts(tmp_path, form):
    hdus, wave = FITS[form]
    hdus.writeto(tmp_path / "a.fits")
    assert_same(only(tmp_path / "a.fits"), wave)


@pytest.mark.parametrize("hdus", [image(), image(CRVAL1=1.0, CDELT1=1.0), table(flux=FLUX)])
def test_no_wavelength_solution_is_an_error(tmp_path, hdus):
    hdus.writeto(tmp_path / "a.fits")
    with pytest.raises(InputError, match="no wavelength solution"):
        read_spectra(tmp_path / "a.fits")


def test_ecsv_keeps_its_unit(tmp_path):
    Table({"wavelength": WAVE * units.nm, "flux": FLUX}).write(tmp_path / "a.ecsv")
    assert_same(only(tmp_path / "a.ecsv"), WAVE * 10)


def test_unreadable_files_keep_their_places(tmp_path):
    (tmp_path / "good.txt").write_text(TEXTS["bare"])
    FITS["cd"][0].writeto(tmp_path / "whole.fits")
    (tmp_path / "short.fits").write_bytes((tmp_path / "whole.fits").read_bytes()[:2900])
    (tmp_path / "bad.fits.gz").write_bytes(gzip.compress(b"nothing"))
    names = ["short.fits", "good.txt", "absent.txt", "bad.fits.gz"]
    spectra = read_spectra(*(tmp_path / name for name in names))
    assert [one.name for one in spectra] == names
    assert [bool(one.problem) for one in spectra] == [True, False, True, True]


@pytest.mark.parametrize(
    "labels",
    [
        "file,sptype\na.txt,G2V\nb.txt,K0III\n",
        "star,type\na,G2V\nb,K0III\n",
        "My stars\n\nFile Name;Spectral Type\nB;K0III\n\nA.TXT;G2V\n",
    ],
)
def test_a_folder_with_a_table_of_labels(tmp_path, labels):
    for name in ("a.txt", "b.txt", "c.txt"):
        (tmp_path / name).write_text(TEXTS["bare"])
    (tmp_path / "README.txt").write_text("Three stars.")
    (tmp_path / "types.csv").write_text(labels)
    found = {one.name: one.sptype for one in read_spectra(tmp_path)}
    assert found == {"a.txt": "G2V", "b.txt": "K0III", "c.txt": ""}
    found = {one.name: one.sptype for one in read_spectra(tmp_path / "types.csv")}
    assert found == {"a.txt": "G2V", "b.txt": "K0III"}


def test_a_list_of_stars_beside_a_library_is_not_a_table_of_labels(tmp_path):
    (tmp_path / "a.txt").write_text(TEXTS["bare"])
    (tmp_path / "stars.csv").write_text("name,sptype\nVega,A0V\nSun,G2V\n")
    assert [bool(one.problem) for one in read_spectra(tmp_path)] == [False, True]


def test_arrays_in_memory_may_be_masked_big_endian_and_carry_units():
    flux = np.ma.array(FLUX.astype(">f4"), mask=WAVE == 4000)
    spectrum = Spectrum(WAVE[::-1] / 10 * units.nm, flux[::-1])
    np.testing.assert_allclose(spectrum.wavelength, WAVE)
    np.testing.assert_array_equal(spectrum.flux, flux.filled(np.nan))
    with pytest.raises(InputError, match="one length"):
        Spectrum(WAVE, FLUX[1:])


def test_every_native_file(data):
    index = Table.read(data / "spectra/native/index.csv")
    for row in index:
        spectrum = only(data / "spectra/native" / row["file"])
        survey = row["file"].startswith("spec-")
        assert spectrum.wavelength[0] < 3901 and spectrum.wavelength[-1] > 5099
        assert spectrum.vacuum == (spectrum.error is not None) == survey
        if survey or row["file"].startswith(("STELIB", "bpgs")):
            assert spectrum.sptype == row["sptype"]
    assert len(read_spectra(data / "spectra/native")) == len(index) == 21


@pytest.mark.parametrize(
    ("library", "member", "name"),
    [("pickles", "b3v.fits", "b3v"), ("mkclass_libnor36", "t340l00p00.rbn", "t340l00p00")],
)
def test_a_native_file_equals_its_packed_row(data, tmp_path, library, member, name):
    with tarfile.open(data / "spectra" / library / "native.tar.xz") as archive:
        found = next(item for item in archive if item.name.endswith(member))
        (tmp_path / member).write_bytes(archive.extractfile(found).read())
    native = only(tmp_path / member)
    packed = {one.name: one for one in read_spectra(data / f"spectra/{library}/{library}.fits")}
    row, seen = packed[name], np.isfinite(packed[name].flux)
    resampled = np.interp(row.wavelength, native.wavelength, native.flux)
    np.testing.assert_allclose(resampled[seen], row.flux[seen], rtol=1e-5)
