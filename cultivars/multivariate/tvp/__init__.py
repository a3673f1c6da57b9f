"""VARs whose parameters drift."""
