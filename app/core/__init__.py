"""The mathematics. Nothing here knows of the web, the database or files."""
