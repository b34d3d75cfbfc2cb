"""Results as netCDF files. docs/saving.md describes the format."""
