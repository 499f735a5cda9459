/* The bin field of a BAM record (SAM specification, section 5.3). */
#ifndef MS_IO_BAM_BIN_H
#define MS_IO_BAM_BIN_H

#include <stdint.h>

/* For 0-based `start` up to `end`. Past 2^29 only CSI indexes work, and they ignore the field. */
static inline uint32_t ms_index_bin(int64_t start, int64_t end) {
    for (int shift = 14, offset = 4681; offset; shift += 3, offset >>= 3)
        if (start >> shift == (end - 1) >> shift) return (uint16_t)(offset + (start >> shift));
    return 0;
}

#endif
