"""The collapsed sampler's moves. Each is a pure function that keeps the posterior on its own."""
