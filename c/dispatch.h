/* Plain loops, which the compiler vectorises once for every processor and once more for those with AVX2. */
#pragma once

#include "runtime/processor.h"

/* MS_AVX2 compiles a function, with all that it calls, for AVX2. MS_BEST picks the function for this processor.
 * MS_DISPATCHED does both: it defines `name` to run the static function `body`. */
#ifdef __x86_64__
#define MS_AVX2 __attribute__((flatten, target("avx2,bmi,bmi2")))
#define MS_BEST(portable, avx2) (ms_uses_avx2() ? avx2 : portable)
#define MS_DISPATCHED(type, name, body, parameters, arguments)                                                         \
    MS_AVX2 static type body##_avx2 parameters { return body arguments; }                                              \
    type name parameters { return MS_BEST(body, body##_avx2) arguments; }
#else
#define MS_BEST(portable, avx2) portable
#define MS_DISPATCHED(type, name, body, parameters, arguments)                                                         \
    type name parameters { return body arguments; }
#endif
