"""Suites and their cases: what is asked of a route, and what counts as right."""
