#pragma once

#include "impute/multireads_repeats.h"

/* Lower the unit_length of the windows of one repeat, which meet. */
int ms_find_units(const ms_sites *sites, ms_repeat_window *windows, int64_t count);
