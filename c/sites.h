/* A chunk of cytosines as parallel arrays: the C view of methstream.sites.Sites. */
#pragma once

#include <stdint.h>

/* MS_H (not G) occurs only in contexts, where a table gives the class but not the base. */
enum { MS_A, MS_C, MS_G, MS_T, MS_N, MS_H, MS_BASE_CODES };
enum { MS_PLUS, MS_MINUS, MS_NO_STRAND };
enum { MS_CG, MS_CHG, MS_CHH, MS_NO_CLASS };
enum { MS_UNMETHYLATED, MS_INTERMEDIATE, MS_METHYLATED, MS_UNDEFINED };

/* A context is MS_BASE_CODES * second + third: the two bases after the C, read on its own strand. */
#define MS_CONTEXT_CODES 36

typedef struct {
    int64_t count;
    int32_t *contig;
    int64_t *position; /* 1-based; a minus-strand site is at the reference G */
    uint8_t *strand;
    uint8_t *context;
    uint32_t *methylated;
    uint32_t *total;
    /* NULL in a count table */
    float *posterior_max;
    float *posterior_meth;
    float *posterior_unmeth;
    uint8_t *status;
    float *level;
    /* The calls of reads that stayed ambiguous; NULL if the stream has no such columns */
    uint32_t *multi_methylated;
    uint32_t *multi_total;
    float *multi_chance; /* that such a read is from here, on average; 0 where there is none */
} ms_sites;
