/* The columns that the filters pass to each other, for which the parser and the writer have quicker loops. */
#ifndef MS_TABLES_DEFAULT_FORMATS_H
#define MS_TABLES_DEFAULT_FORMATS_H

#include <stdint.h>
#include <string.h>

#include "tables/columns.h"

static const uint8_t CX_FIELDS[] = {MS_FIELD_CONTIG,       MS_FIELD_POSITION, MS_FIELD_STRAND, MS_FIELD_METHYLATED,
                                    MS_FIELD_UNMETHYLATED, MS_FIELD_CONTEXT,  MS_FIELD_BASES};
static const uint8_t METHYLOME_FIELDS[] = {MS_FIELD_CONTIG,        MS_FIELD_POSITION,       MS_FIELD_STRAND,
                                           MS_FIELD_CONTEXT,       MS_FIELD_METHYLATED,     MS_FIELD_TOTAL,
                                           MS_FIELD_POSTERIOR_MAX, MS_FIELD_POSTERIOR_METH, MS_FIELD_POSTERIOR_UNMETH,
                                           MS_FIELD_STATUS,        MS_FIELD_LEVEL};

#define HAS_FIELDS(table, list) ((table)->columns == sizeof(list) && !memcmp((table)->fields, list, sizeof(list)))

#endif
