"""Solving and filtering DSGE models. No kernel here raises: each returns a status."""
