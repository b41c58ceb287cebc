"""A picture of what a spectral model makes of a spectrum."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from lvqsvm.atomic import replacing
from lvqsvm.errors import InputError
from lvqsvm.models.spectral import SpectralModel
from lvqsvm.spectra import Spectrum

MOST_PANELS = 24
FORMATS = (".png", ".pdf", ".svg")


def check_plot_name(path: Path) -> None:
    """Refuse a name whose extension is not one of `FORMATS`."""
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"Cannot draw to {path}: end its name in {', '.join(FORMATS)}.")


def plot_spectra(model: SpectralModel, spectra: Sequence[Spectrum], path: Path) -> None:
    """Draw the first `MOST_PANELS` spectra, each filtered and beside its nearest reference."""
    check_plot_name(path)
    spectra = spectra[:MOST_PANELS]
    figure = Figure((11, 0.6 + 2.4 * len(spectra)), layout="constrained")
    panels = figure.subplots(len(spectra), squeeze=False)[:, 0]
    for panel, spectrum, row in zip(panels, spectra, model.classify(spectra), strict=True):
        verdict = f"{row['predicted_type']} {row['luminosity_class']}".strip() or "no type"
        doubt = f" ({row['flag'][:70]})" if row["flag"] else ""
        panel.set_title(f"{spectrum.name}: {verdict}{doubt}", loc="left", parse_math=False)
        panel.set(xlim=(model.grid.low, model.grid.high), ylabel="flux over its mean")
        if row["predicted_type"]:
            _draw(panel, model, spectrum)
    panels[-1].set_xlabel("wavelength (Angstrom)")
    with replacing(path) as temporary:
        figure.savefig(temporary)


def _draw(panel: Any, model: SpectralModel, spectrum: Spectrum) -> None:
    references, wavelength = model.references, model.grid.centers
    binned = model.grid.resample([spectrum])
    gaps = 0 * binned.flux[0]  # NaN where the spectrum has no data
    parts = references.normalizer.split(binned)
    filtered = (parts.continuum * parts.lines)[0] + gaps
    row = references.prepare(binned)[1].nearest[0, 0]
    nearest = parts.continuum[0] * references.parts.lines[row] + gaps
    label = f"nearest: {references.names[row]} ({references.types[row]}), on this continuum"
    flux = spectrum.flux / binned.level[0]
    panel.plot(spectrum.wavelength, flux, color="0.78", linewidth=0.5, label="spectrum")
    panel.plot(wavelength, filtered, color="#0072b2", linewidth=1.4, label="filtered")
    panel.plot(wavelength, nearest, color="#d55e00", linewidth=0.9, label=label)
    panel.set_ylim(0, 1.45 * np.nanmax(filtered))
    for text in panel.legend(loc="upper right", ncols=3, fontsize="small").get_texts():
        text.set_parse_math(False)
