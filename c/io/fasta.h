/* Reference sequence, packed two bases to a byte in BAM's 4-bit codes, which keep the IUPAC letters. */
#pragma once

#include "sites.h"
#include "status.h"

enum { MS_FASTA_BAD_LETTER = -20 };

/* What letters that are no base translate to. Both have the top bit, which no base has. */
enum { MS_FASTA_SPACE = 0x80, MS_FASTA_BAD = 0x81 };

/* Zero it at the start of each contig. */
typedef struct {
    int64_t bases;
    int64_t lines;     /* line ends passed */
    uint8_t half_byte; /* the last base, while their number is odd */
    uint8_t bad_letter;
} ms_fasta_packer;

/* Pack sequence text by the 256 `codes`, skipping white space. Returns the whole bytes written; `capacity` must exceed
 * size / 2. */
int64_t ms_fasta_pack(ms_fasta_packer *packer, const uint8_t *codes, const uint8_t *text, int64_t size,
                      uint8_t *packed, int64_t capacity);

/* Write alphabet[code] for `count` bases, from base `first` of `packed`. The alphabet has 16 entries. */
int ms_fasta_unpack(const uint8_t *packed, int64_t size, int64_t first, const uint8_t *alphabet, uint8_t *out,
                    int64_t count);

/* Translate sequence text, skipping white space. Fails unless it holds just `count` bases and no bad letter.
 * `pairs` holds two translated bytes for each of the 65,536 values of two letters. */
int ms_fasta_translate(const uint8_t *pairs, const uint8_t *text, int64_t size, uint8_t *out, int64_t count);

/* Fill position, strand and context for the cytosines of known context, and return how many there are.
 * `bases` has two bases of margin at each end; the first after the margin is at `first_position`.
 * sites->count is the capacity, at least size - 4. */
int64_t ms_list_cytosines(const uint8_t *bases, int64_t size, int64_t first_position, ms_sites *sites);
