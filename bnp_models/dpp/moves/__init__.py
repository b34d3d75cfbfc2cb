"""The reversible-jump sampler's moves. Each is a pure function that keeps the posterior."""
