"""Analyses of several samples at the same sites."""
