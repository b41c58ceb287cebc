"""Numba loops over native, contiguous arrays. They check no bounds and allocate nothing."""
