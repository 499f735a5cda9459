"""Counts in, a complete methylome out, in bounded memory."""
