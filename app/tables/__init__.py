"""Bytes to typed columns, and columns on disk."""
