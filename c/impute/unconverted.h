/* Molecules that escaped conversion, as a count table shows them. docs/methods/models.md has the test. */
#pragma once

#include "sites.h"

/* Take each such molecule's call off `methylated` and `total`, in place. `prior` is the share of molecules that is
 * expected to be unconverted, over 0. Rows with no strand are left alone. */
int ms_drop_unconverted(const ms_sites *sites, double prior);
