"""Spectrum files and MK types."""
