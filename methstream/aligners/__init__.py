"""What each aligner writes: strand tags, lists of places and their limits, and what MAPQ means."""
