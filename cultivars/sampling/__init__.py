"""Running a sampler, and the result that it gives."""
