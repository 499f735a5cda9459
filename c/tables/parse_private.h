/* What the tolerant and the quick paths of the table parser share. */
#pragma once

#include "tables/fields.h"

/* The end of a CX row, as in "\tCHG\tCAG". A CG's is a byte shorter. */
typedef struct {
    uint64_t text, mask;
    uint8_t length, context;
} context_ending;

enum { SHAPE_OTHER, SHAPE_CX, SHAPE_METHYLOME };
enum { ENDINGS = 32 };

typedef struct {
    const ms_table_layout *layout;
    code_tables words;
    int shape;
    context_ending endings[ENDINGS];
    const uint8_t *text, *at, *end;
    field header, contig;
    uint64_t position; /* of the last row on `contig` */
    ms_sites sites;
    ms_table_run *runs;
    int64_t run_capacity;
    ms_table_progress done;
} parser;

void ms_table_recognise_shape(parser *p);

/* Read on while lines are clean rows that continue the last row's contig. No fault is reported from here. */
void ms_table_read_clean_lines(parser *p);

INLINE void store_counts(const ms_sites *sites, int64_t index, const table_row *row) {
    sites->position[index] = (int64_t)row->position;
    sites->strand[index] = row->strand;
    sites->context[index] = row->context;
    sites->methylated[index] = (uint32_t)row->methylated;
    sites->total[index] = (uint32_t)row->total;
}

INLINE void store_row(const ms_sites *sites, int64_t index, const table_row *row) {
    store_counts(sites, index, row);
    if (!sites->level) return;
    sites->posterior_max[index] = (float)row->posterior_max;
    sites->posterior_meth[index] = (float)row->posterior_meth;
    sites->posterior_unmeth[index] = (float)row->posterior_unmeth;
    sites->status[index] = row->status;
    sites->level[index] = (float)row->level;
}
