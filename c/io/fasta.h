/* Reference sequence: its letters as codes, and its cytosines. */
#pragma once

#include "sites.h"
#include "status.h"

/* What letters that are no base translate to. Both have the top bit, which no base has. */
enum { MS_FASTA_SPACE = 0x80, MS_FASTA_BAD = 0x81 };

/* Translate sequence text, skipping white space, and return the number of bases. Fails on a bad letter or a full `out`.
 * `pairs` holds two translated bytes for each of the 65,536 values of two letters. */
int64_t ms_fasta_translate(const uint8_t *pairs, const uint8_t *text, int64_t size, uint8_t *out, int64_t capacity);

/* Fill position, strand and context for the cytosines of known context, and return how many there are.
 * `bases` has two bases of margin at each end; the first after the margin is at `first_position`.
 * sites->count is the capacity, at least size - 4. */
int64_t ms_list_cytosines(const uint8_t *bases, int64_t size, int64_t first_position, ms_sites *sites);
