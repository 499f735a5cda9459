"""The kinds of bisulfite library. This module is light enough for --help."""

# For each, whether read 1 is the complement of the converted strand: never, always, or either way.
READ1_IS_COMPLEMENTARY = {"directional": (False,), "pbat": (True,), "non-directional": (False, True)}
LIBRARIES = tuple(READ1_IS_COMPLEMENTARY)
LIBRARY_CODES = (None, *LIBRARIES)  # in the order of c/aligners/library.h
