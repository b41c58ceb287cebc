"""Catalogue files, streaming, cross-matching and labels."""
