"""The default method of hmmimpute. docs/models.md has its equations."""
