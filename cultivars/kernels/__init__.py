"""Numerical building blocks, compiled with numba where they loop. Arrays in, arrays out."""
