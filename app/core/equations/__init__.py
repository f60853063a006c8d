"""Equations that need not be linear in their parameters: `y = a*exp(-b*x) + c`."""
