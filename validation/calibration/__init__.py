"""Simulation-based calibration: among draws from the posterior, the truth has a uniform rank."""
