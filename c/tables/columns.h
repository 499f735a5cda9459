/* What a column of a table can hold. */
#pragma once

#define MS_TABLE_MAX_COLUMNS 32

enum {
    MS_FIELD_SKIP, /* not read, and written as a constant */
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
    MS_FIELD_CALLED_PER_MILLE, /* only read: how many of the total have a call, rounded down */
    MS_FIELD_MULTI_METHYLATED, /* these three are of multireads */
    MS_FIELD_MULTI_UNMETHYLATED,
    MS_FIELD_MULTI_CHANCE,
    MS_FIELD_POSTERIOR_MAX, /* from here up to the level, only a methylome has them */
    MS_FIELD_POSTERIOR_METH,
    MS_FIELD_POSTERIOR_UNMETH,
    MS_FIELD_STATUS,
    MS_FIELD_POSTERIOR_MAX_CUT, /* only written: not rounded */
    MS_FIELD_STATUS_LETTER,     /* only written */
    MS_FIELD_LEVEL,
    MS_FIELD_SITE_NAME,           /* only written: contig.position */
    MS_FIELD_PERCENT_UNMETHYLATED /* only written */
};
