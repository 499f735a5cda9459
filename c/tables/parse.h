/* Lines of text as sites. One parser reads every layout; methstream/tables/formats.py describes them. */
#pragma once

#include "sites.h"
#include "status.h"
#include "tables/columns.h"

#define MS_TABLE_MAX_LINE 65536
#define MS_TABLE_MAX_POSITION 1000000000000000

enum {
    MS_TABLE_BAD_FIELD = -20,
    MS_TABLE_FEW_COLUMNS = -21,
    MS_TABLE_MANY_COLUMNS = -22,
    MS_TABLE_LONG_LINE = -23,
    MS_TABLE_BAD_WIDTH = -24,
    MS_TABLE_BAD_POSITION = -25,
    MS_TABLE_OVER_TOTAL = -26,
    MS_TABLE_HUGE_COUNT = -27,
    MS_TABLE_NO_LEVEL = -28,
    MS_TABLE_UNSORTED = -29,
    MS_TABLE_WRONG_LEVEL = -30
};

typedef struct {
    uint8_t fields[MS_TABLE_MAX_COLUMNS];
    uint8_t columns;
    uint8_t required;  /* the columns after these may be missing */
    uint8_t separator; /* a space stands for any run of spaces and tabs */
    uint8_t zero_based;
    uint8_t min_width, max_width; /* the end column less the position column */
    uint8_t upstream;
    uint8_t strand, context; /* for rows that give none */
    uint8_t repeats_sites;   /* a position may have a row for each strand and motif */
} ms_table_layout;

/* Consecutive rows that name one contig. */
typedef struct {
    int64_t first_row, line;
    int64_t name_start, name_end; /* in the text */
} ms_table_run;

typedef struct {
    int64_t rows, runs;
    int64_t lines;      /* passed without fault */
    int64_t unknown;    /* rows of unknown context, which are among `rows` */
    int64_t ignored;    /* rows for other bases or modifications, which are not */
    int64_t line_start; /* of a faulty line, in the text */
    int64_t column;     /* of a bad field */
    int64_t position;   /* of a row that is out of order */
} ms_table_progress;

int64_t ms_table_count_lines(const uint8_t *text, int64_t size);

/* Parse whole lines, each ending in LF, into every column of `sites` but `contig`, and stop at the first fault.
 * Blank lines, comments and repeats of `header` are passed over. sites->count is the capacity of `runs` too, and
 * need not exceed the number of lines. */
int ms_table_parse(const ms_table_layout *layout, const uint8_t *text, int64_t size, const uint8_t *header,
                   int64_t header_size, ms_sites *sites, ms_table_run *runs, ms_table_progress *progress);
