#include "io/fasta.h"

#include <string.h>

#include "context.h"

int64_t ms_fasta_translate(const uint8_t *pairs, const uint8_t *text, int64_t size, uint8_t *out, int64_t capacity) {
    int64_t written = 0;
    for (int64_t i = 0; i < size; i++) {
        /* Four bases at a time, up to the end of the line. */
        for (; i + 4 < size && written + 4 <= capacity; i += 4, written += 4) {
            uint16_t letters[2], first, second;
            memcpy(letters, text + i, 4);
            memcpy(&first, pairs + 2 * letters[0], 2);
            memcpy(&second, pairs + 2 * letters[1], 2);
            if ((first | second) & (MS_FASTA_SPACE << 8 | MS_FASTA_SPACE)) break;
            memcpy(out + written, &first, 2);
            memcpy(out + written + 2, &second, 2);
        }
        uint8_t base = pairs[2 * (text[i] << 8 | text[i])];
        if (base == MS_FASTA_SPACE) continue;
        if (base == MS_FASTA_BAD || written == capacity) return MS_BAD_ARGUMENT;
        out[written++] = base;
    }
    return written;
}

int64_t ms_list_cytosines(const uint8_t *bases, int64_t size, int64_t first_position, ms_sites *sites) {
    if (size < 4 || sites->count < size - 4) return MS_BUFFER_FULL;
    /* Whether a base is a cytosine cannot be predicted, so tables of base triples stand in for branches. */
    enum { TRIPLES = 512, NOT_A_SITE = 0xFF };
    uint8_t plus[TRIPLES], minus[TRIPLES];
    memset(plus, NOT_A_SITE, sizeof plus);
    memset(minus, NOT_A_SITE, sizeof minus);
    for (uint8_t second = 0; second <= MS_N; second++)
        for (uint8_t third = 0; third <= MS_N; third++) {
            uint8_t context = ms_context(second, third);
            if (ms_context_class(context) == MS_NO_CLASS) continue;
            plus[MS_C << 6 | second << 3 | third] = context;
            minus[ms_complement(third) << 6 | ms_complement(second) << 3 | MS_G] = context;
        }
    int64_t *restrict position = sites->position;
    uint8_t *restrict strand = sites->strand, *restrict context = sites->context;
    int64_t count = 0;
    uint32_t window = 0; /* the five bases around the site, three bits each */
    for (int i = 0; i < 4; i++) window = window << 3 | (bases[i] & 7u);
    for (int64_t i = 4; i < size; i++) {
        window = window << 3 | (bases[i] & 7u);
        uint8_t on_minus = minus[window >> 6 & (TRIPLES - 1)], found = plus[window & (TRIPLES - 1)] & on_minus;
        position[count] = first_position + i - 4;
        strand[count] = on_minus != NOT_A_SITE;
        context[count] = found;
        count += found != NOT_A_SITE;
    }
    return count;
}
