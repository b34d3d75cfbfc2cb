"""What the samplers share: running chains, diagnosing them and holding their results."""
