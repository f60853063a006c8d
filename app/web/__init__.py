"""HTTP: the JSON API, the pages and their charts, and the guards in front of them."""
