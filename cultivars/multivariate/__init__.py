"""Models of several time series."""
