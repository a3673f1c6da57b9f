"""Figures, drawn from arrays. Each function returns its matplotlib figure."""
