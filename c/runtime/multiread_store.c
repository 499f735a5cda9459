/* Most sites have no multireads. So each group of 64 starts with a bit for each site, and only the marked sites follow:
 * a byte for each count and one for the chance in hundredths, or else an escape and all three in full. */
#include <string.h>

#include "dispatch.h"
#include "runtime/site_store.h"

enum { GROUP = 64, ESCAPE = 255, SHORT_BYTES = 3 };

typedef struct {
    uint32_t methylated, total;
    float chance;
} in_full;

static void list_chances(float chances[256]) {
    for (int hundredths = 0; hundredths < 256; hundredths++) chances[hundredths] = (float)(hundredths / 100.0);
}

static uint64_t marks_of(const uint32_t *totals, int64_t count) {
    uint32_t halves[2] = {0};
    for (int64_t start = 0; start < count; start += 32) {
        uint32_t size = count - start < 32 ? (uint32_t)(count - start) : 32;
        for (uint32_t bit = 0; bit < size; bit++) halves[start / 32] |= (uint32_t)(totals[start + bit] != 0) << bit;
    }
    return halves[0] | (uint64_t)halves[1] << 32;
}

static uint8_t *put_site(uint8_t *out, in_full site, const float *chances) {
    uint8_t hundredths = site.chance >= 0 && site.chance <= 1 ? (uint8_t)(site.chance * 100 + 0.5f) : 0;
    if (site.total < ESCAPE && !memcmp(&chances[hundredths], &site.chance, sizeof site.chance)) {
        out[0] = (uint8_t)site.total;
        out[1] = (uint8_t)site.methylated;
        out[2] = hundredths;
        return out + SHORT_BYTES;
    }
    *out++ = ESCAPE;
    memcpy(out, &site, sizeof site);
    return out + sizeof site;
}

static int64_t pack(const ms_sites *parts, int64_t part_count, uint8_t *out, int64_t capacity) {
    int64_t site_count = 0;
    uint32_t is_over = 0;
    for (int64_t part = 0; part < part_count; part++) {
        const ms_sites sites = parts[part];
        if (sites.count < 0 || !sites.multi_total) return MS_BAD_ARGUMENT;
        for (int64_t row = 0; row < sites.count; row++) is_over |= sites.multi_methylated[row] > sites.multi_total[row];
        site_count += sites.count;
    }
    if (is_over) return MS_BAD_ARGUMENT;
    if (capacity < MS_PACKED_HEADER_BYTES + site_count * MS_PACKED_SITE_BYTES) return MS_BUFFER_FULL;
    float chances[256];
    list_chances(chances);
    uint8_t *end = out, *group = out;
    uint64_t group_marks = 0;
    for (int64_t part = 0, filled = 0; part < part_count; part++) { /* a group may span parts */
        const ms_sites sites = parts[part];
        for (int64_t first = 0, count; first < sites.count; first += count, filled = (filled + count) % GROUP) {
            if (!filled) group = end, group_marks = 0, end += sizeof group_marks;
            count = sites.count - first < GROUP - filled ? sites.count - first : GROUP - filled;
            uint64_t marks = marks_of(sites.multi_total + first, count);
            group_marks |= marks << filled;
            memcpy(group, &group_marks, sizeof group_marks);
            for (; marks; marks &= marks - 1) {
                int64_t row = first + __builtin_ctzll(marks);
                in_full site = {sites.multi_methylated[row], sites.multi_total[row], sites.multi_chance[row]};
                end = put_site(end, site, chances);
            }
        }
    }
    return end - out;
}

MS_DISPATCHED(int64_t, ms_multireads_pack, pack,
              (const ms_sites *parts, int64_t part_count, uint8_t *out, int64_t capacity),
              (parts, part_count, out, capacity))

int ms_multireads_unpack(const uint8_t *block, int64_t size, ms_sites *given) {
    const ms_sites sites = *given;
    if (size < 0 || sites.count < 0 || !sites.multi_total) return MS_BAD_ARGUMENT;
    memset(sites.multi_methylated, 0, (size_t)sites.count * sizeof *sites.multi_methylated);
    memset(sites.multi_total, 0, (size_t)sites.count * sizeof *sites.multi_total);
    memset(sites.multi_chance, 0, (size_t)sites.count * sizeof *sites.multi_chance);
    float chances[256];
    list_chances(chances);
    const uint8_t *in = block, *end = block + size;
    for (int64_t first = 0; first < sites.count; first += GROUP) {
        uint64_t marks;
        if (end - in < (int64_t)sizeof marks) return MS_BAD_ARGUMENT;
        memcpy(&marks, in, sizeof marks);
        if (sites.count - first < GROUP) marks &= ((uint64_t)1 << (sites.count - first)) - 1;
        for (in += sizeof marks; marks; marks &= marks - 1) {
            if (end - in < SHORT_BYTES) return MS_BAD_ARGUMENT;
            in_full site = {in[1], in[0], chances[in[2]]};
            if (*in == ESCAPE) {
                if (end - in <= (int64_t)sizeof site) return MS_BAD_ARGUMENT;
                memcpy(&site, in + 1, sizeof site);
                in += 1 + sizeof site;
            } else {
                in += SHORT_BYTES;
            }
            int64_t row = first + __builtin_ctzll(marks);
            sites.multi_methylated[row] = site.methylated;
            sites.multi_total[row] = site.total;
            sites.multi_chance[row] = site.chance;
        }
    }
    return MS_OK;
}
