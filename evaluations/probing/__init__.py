"""Runs one case on one route, over HTTP, to a verdict. Nothing here uses Django."""
