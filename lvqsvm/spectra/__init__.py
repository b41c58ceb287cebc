"""Spectrum files and MK types."""

from lvqsvm.spectra.mk import MKType, parse_type
from lvqsvm.spectra.read import read_spectra
from lvqsvm.spectra.spectrum import Spectrum

__all__ = ["MKType", "Spectrum", "parse_type", "read_spectra"]
