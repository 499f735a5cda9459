#include "io/fasta.h"

#include <string.h>

#include "context.h"

enum { SPACE = 16, BAD = 32, NIBBLE_N = 15 };

static void fill_letter_codes(uint8_t codes[256]) {
    static const char letters[] = "=ACMGRSVTWYHKDBN";
    memset(codes, BAD, 256);
    for (int letter = 'A'; letter <= 'Z'; letter++) codes[letter] = codes[letter | 32] = NIBBLE_N;
    for (uint8_t code = 1; code < 16; code++) codes[(int)letters[code]] = codes[letters[code] | 32] = code;
    codes['-'] = codes['*'] = codes['.'] = NIBBLE_N;
    codes[' '] = codes['\t'] = codes['\r'] = codes['\n'] = SPACE;
}

int64_t ms_fasta_pack(ms_fasta_packer *packer, const uint8_t *text, int64_t size, uint8_t *packed, int64_t room) {
    if (size < 0 || room <= size / 2) return MS_BUFFER_FULL;
    uint8_t codes[256];
    fill_letter_codes(codes);
    int64_t written = 0, odd = packer->bases & 1;
    packer->bases -= odd;
    for (int64_t i = 0; i < size; i++) {
        for (; !odd && i + 2 < size && (codes[text[i]] | codes[text[i + 1]]) < SPACE; i += 2)
            packed[written++] = (uint8_t)(codes[text[i]] << 4 | codes[text[i + 1]]);
        uint8_t code = codes[text[i]];
        if (code == BAD) {
            packer->bad_letter = text[i];
            return MS_FASTA_BAD_LETTER;
        }
        if (code == SPACE) {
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
