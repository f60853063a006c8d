"""The formula language: one grammar for formulas, row filters and weights."""
