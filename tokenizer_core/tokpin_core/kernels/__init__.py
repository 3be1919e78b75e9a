"""Compiled loops. Only this package imports Numba."""
