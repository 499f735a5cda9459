/* Lines of text as sites. One parser reads every layout; methstream/tables/layouts.py describes them. */
#ifndef MS_TABLES_PARSE_H
#define MS_TABLES_PARSE_H

#include "sites.h"
#include "status.h"

#define MS_TABLE_MAX_COLUMNS 32
#define MS_TABLE_MAX_LINE 65536
#define MS_TABLE_MAX_POSITION 1000000000000000

/* What a column holds. */
enum {
    MS_FIELD_SKIP,
    MS_FIELD_CONTIG,
    MS_FIELD_POSITION,
    MS_FIELD_END,
    MS_FIELD_STRAND,
    MS_FIELD_BASE,          /* the reference base, which gives the strand */
    MS_FIELD_CONTEXT,       /* a class or a trinucleotide */
    MS_FIELD_BASES,         /* bases on the cytosine's strand, `upstream` of them before it */
    MS_FIELD_FORWARD_BASES, /* five bases of the plus strand, centred on the site */
    MS_FIELD_DINUCLEOTIDE,
    MS_FIELD_MODIFICATION, /* bedMethyl's code, perhaps with a motif */
    MS_FIELD_METHYLATED,
    MS_FIELD_UNMETHYLATED,
    MS_FIELD_MINUS_METHYLATED, /* these two replace the last two on the minus strand */
    MS_FIELD_MINUS_UNMETHYLATED,
    MS_FIELD_TOTAL,
    MS_FIELD_FRACTION,
    MS_FIELD_PERCENT,
    MS_FIELD_POSTERIOR_MAX,
    MS_FIELD_POSTERIOR_METH,
    MS_FIELD_POSTERIOR_UNMETH,
    MS_FIELD_STATUS,
    MS_FIELD_LEVEL
};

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
    MS_TABLE_UNSORTED = -29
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
} ms_table_layout;

/* Rows in a row that name one contig. */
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
} ms_table_progress;

int64_t ms_table_count_lines(const uint8_t *text, int64_t size);

/* Parse whole lines, each ending in LF, into every column of `sites` but `contig`, and stop at the first fault.
 * Blank lines, comments and repeats of `header` are passed over. sites->count and `run_room` are the room, which
 * need not exceed the number of lines. */
int ms_table_parse(const ms_table_layout *layout, const uint8_t *text, int64_t size, const uint8_t *header,
                   int64_t header_size, ms_sites *sites, ms_table_run *runs, int64_t run_room,
                   ms_table_progress *progress);

#endif
