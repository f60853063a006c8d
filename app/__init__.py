"""Leastwise: a self-hosted regression workbench."""
