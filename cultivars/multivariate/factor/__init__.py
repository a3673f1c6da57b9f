"""Factor stochastic volatility."""
