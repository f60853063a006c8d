"""A model as code for somewhere else. Every format is written from one expression tree."""
