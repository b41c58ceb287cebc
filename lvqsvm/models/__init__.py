"""Frozen models: plain arrays that predict with NumPy and Numba alone, and their file."""
