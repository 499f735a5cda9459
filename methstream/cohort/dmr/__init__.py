"""Differentially methylated regions. docs/dmr.md describes the model."""
