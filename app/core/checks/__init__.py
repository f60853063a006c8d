"""Judge one fitted candidate by its rows: diagnostics, findings and a learning curve."""
