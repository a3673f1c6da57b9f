"""What surrounds a Bayesian fit."""
