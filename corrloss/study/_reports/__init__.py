"""Statistics, tables and plots of a table of results."""
