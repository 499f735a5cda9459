/* Functions return zero or a count on success, and a named negative code on failure.
 * These codes are common to all; bam.h has -10 to -19, and every other header numbers its own from -20 down. */
#pragma once

enum { MS_OK = 0, MS_NO_MEMORY = -1, MS_BUFFER_FULL = -2, MS_BAD_ARGUMENT = -3 };
