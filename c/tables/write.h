/* Sites as lines of text. docs/outputs.md describes each format. */
#ifndef MS_TABLES_WRITE_H
#define MS_TABLES_WRITE_H

#include "sites.h"
#include "status.h"

enum {
    MS_ROWS_CX,
    MS_ROWS_CGMAP,
    MS_ROWS_ALLC,
    MS_ROWS_COVERAGE,
    MS_ROWS_METHYLKIT,
    MS_ROWS_DSS,
    MS_ROWS_BEDMETHYL,
    MS_ROWS_BEDGRAPH,
    MS_ROWS_METHIMPUTE,
    MS_ROWS_METHYLSTAR,
    MS_ROWS_FORMATS
};

/* No row needs more room than this and twice its contig's name. */
#define MS_ROW_ROOM 224

/* Write a line for each site, and return the bytes written. `names` holds the name of each run of one contig in
 * turn, and name_ends[run] where it stops. `ends` holds the last base of each row, for bedGraph. */
int64_t ms_format_rows(const ms_sites *sites, const int64_t *ends, int format, const uint8_t *names,
                       const int64_t *name_ends, int64_t runs, uint8_t *out, int64_t room);

#endif
