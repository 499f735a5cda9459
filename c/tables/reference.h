/* A table's rows beside the reference. */
#pragma once

#include "sites.h"
#include "status.h"

/* The bases of a contig from 0-based `start` up to `end`, and the next `rows` rows of the table, which may lie
 * past them. The bases of a list of windows are laid end to end, each with two more on either side. */
typedef struct {
    int64_t contig, start, end, rows;
} ms_reference_window;

/* Give each row that agrees with the reference its strand and trinucleotide there, and flag the others.
 * With `merged_chg`, a row is at the first of its three bases, and moves to the last if only that is a CHG. */
int ms_table_check_rows(ms_sites *rows, const ms_reference_window *windows, int64_t count, const uint8_t *bases,
                        int64_t size, int merged_chg, uint8_t *disagrees);

/* Write the rows, and among them the cytosines that they lack and for which wanted[strand][context] is set.
 * `listed` is scratch that holds the bases of any window; `out` holds all bases and rows.
 * Returns the number of sites written. */
int64_t ms_table_complete(const ms_sites *rows, const ms_reference_window *windows, int64_t count, const uint8_t *bases,
                          int64_t size, const uint8_t *wanted, ms_sites *listed, ms_sites *out);
