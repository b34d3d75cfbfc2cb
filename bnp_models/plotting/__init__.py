"""What the models' plots share. matplotlib is imported on first use, and its settings are kept."""
