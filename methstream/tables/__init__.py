"""Count tables, methylomes and result tables, read and written in each format."""
