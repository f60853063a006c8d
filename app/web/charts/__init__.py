"""Bokeh charts, built here and drawn by the browser. Importing them takes about a second."""
