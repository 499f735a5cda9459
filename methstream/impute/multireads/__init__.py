"""Reads that stayed ambiguous, as evidence of a site and of its family of copies. docs/multireads.md has the model."""
