"""Solvers that work on a triangular factor in place of the rows."""
