/* The kinds of bisulfite library, which give the strand of a read that has no strand tag. */
#pragma once

#include <stdint.h>

enum { MS_LIBRARY_NOT_GIVEN, MS_LIBRARY_DIRECTIONAL, MS_LIBRARY_PBAT, MS_LIBRARY_NON_DIRECTIONAL };

/* Reads that lie on the strand that they were expected on, and on the other. */
typedef struct {
    int64_t agreeing, opposing;
} ms_strand_check;

/* From how the strand tags compare with the flags. With no tagged read, it is directional. */
int ms_infer_library(ms_strand_check tags_against_flags);
