"""Sorted bisulfite alignments in, the counts at every cytosine out."""
