"""Bayesian VARs, which shrinkage keeps usable with many series."""
