"""Slower ways to the optimum, kept step by step so that people can watch them."""
