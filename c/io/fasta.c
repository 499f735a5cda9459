#include "io/fasta.h"

#include <string.h>

#include "context.h"

int64_t ms_fasta_pack(ms_fasta_packer *packer, const uint8_t *codes, const uint8_t *text, int64_t size,
                      uint8_t *packed, int64_t capacity) {
    if (size < 0 || capacity <= size / 2) return MS_BUFFER_FULL;
    int64_t written = 0, odd = packer->bases & 1;
    packer->bases -= odd;
    for (int64_t i = 0; i < size; i++) {
        for (; !odd && i + 2 < size && (codes[text[i]] | codes[text[i + 1]]) < MS_FASTA_SPACE; i += 2)
            packed[written++] = (uint8_t)(codes[text[i]] << 4 | codes[text[i + 1]]);
        uint8_t code = codes[text[i]];
        if (code == MS_FASTA_BAD) {
            packer->bad_letter = text[i];
            return MS_FASTA_BAD_LETTER;
        }
        if (code == MS_FASTA_SPACE) {
            packer->lines += text[i] == '\n';
            continue;
        }
        if (odd) packed[written++] = packer->half_byte | code;
        packer->half_byte = (uint8_t)(code << 4);
        odd ^= 1;
    }
    packer->bases += 2 * written + odd;
    return written;
}

int ms_fasta_unpack(const uint8_t *packed, int64_t size, int64_t first, const uint8_t *alphabet, uint8_t *out,
                    int64_t count) {
    if (first < 0 || count < 0 || first + count > 2 * size) return MS_BAD_ARGUMENT;
    packed += first / 2;
    if (first & 1 && count) {
        *out++ = alphabet[*packed++ & 15];
        count--;
    }
    for (int64_t i = 0; i < count / 2; i++) {
        uint8_t pair = packed[i];
        out[2 * i] = alphabet[pair >> 4];
        out[2 * i + 1] = alphabet[pair & 15];
    }
    if (count & 1) out[count - 1] = alphabet[packed[count / 2] >> 4];
    return MS_OK;
}

int ms_fasta_translate(const uint8_t *pairs, const uint8_t *text, int64_t size, uint8_t *out, int64_t count) {
    int64_t written = 0;
    for (int64_t i = 0; i < size; i++) {
        /* Four bases at a time, up to the end of the line. */
        for (; i + 4 < size && written + 4 <= count; i += 4, written += 4) {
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
        if (base == MS_FASTA_BAD || written == count) return MS_FASTA_BAD_LETTER;
        out[written++] = base;
    }
    return written == count ? MS_OK : MS_FASTA_BAD_LETTER;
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
