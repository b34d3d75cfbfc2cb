"""Tables from Python as checked numbers, with their row and column names."""
