"""Place multi-mapped bisulfite reads."""
