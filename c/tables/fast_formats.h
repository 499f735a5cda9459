/* Columns for which the parser or the writer has a quicker loop. Any others give the same bytes, more slowly. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "tables/columns.h"

static const uint8_t CX_FIELDS[] = {MS_FIELD_CONTIG,       MS_FIELD_POSITION, MS_FIELD_STRAND, MS_FIELD_METHYLATED,
                                    MS_FIELD_UNMETHYLATED, MS_FIELD_CONTEXT,  MS_FIELD_BASES};
static const uint8_t MULTIREAD_CX_FIELDS[] = {
    MS_FIELD_CONTIG,  MS_FIELD_POSITION, MS_FIELD_STRAND,           MS_FIELD_METHYLATED,         MS_FIELD_UNMETHYLATED,
    MS_FIELD_CONTEXT, MS_FIELD_BASES,    MS_FIELD_MULTI_METHYLATED, MS_FIELD_MULTI_UNMETHYLATED, MS_FIELD_MULTI_CHANCE};
static const uint8_t METHYLOME_FIELDS[] = {MS_FIELD_CONTIG,        MS_FIELD_POSITION,       MS_FIELD_STRAND,
                                           MS_FIELD_CONTEXT,       MS_FIELD_METHYLATED,     MS_FIELD_TOTAL,
                                           MS_FIELD_POSTERIOR_MAX, MS_FIELD_POSTERIOR_METH, MS_FIELD_POSTERIOR_UNMETH,
                                           MS_FIELD_STATUS,        MS_FIELD_LEVEL};
static const uint8_t METHYLSTAR_FIELDS[] = {
    MS_FIELD_CONTIG, MS_FIELD_POSITION,          MS_FIELD_STRAND,        MS_FIELD_CONTEXT, MS_FIELD_METHYLATED,
    MS_FIELD_TOTAL,  MS_FIELD_POSTERIOR_MAX_CUT, MS_FIELD_STATUS_LETTER, MS_FIELD_LEVEL,   MS_FIELD_BASES};

#define HAS_FIELDS(table, list) ((table)->columns == sizeof(list) && !memcmp((table)->fields, list, sizeof(list)))
