"""The VARs with constant coefficients, as PyMC graphs."""
