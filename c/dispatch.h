/* Plain loops, which the compiler vectorises once for every processor and once more for those with AVX2. */
#pragma once

#include "runtime/processor.h"

/* Define `name`, which runs the static function `body`, with all that it calls, in the best form for this processor. */
#ifdef __x86_64__
#define MS_DISPATCHED(type, name, body, parameters, arguments)                                                         \
    __attribute__((flatten, target("avx2,bmi,bmi2"))) static type body##_avx2 parameters { return body arguments; }    \
    __attribute__((flatten)) type name parameters { return ms_uses_avx2() ? body##_avx2 arguments : body arguments; }
#else
#define MS_DISPATCHED(type, name, body, parameters, arguments)                                                         \
    __attribute__((flatten)) type name parameters { return body arguments; }
#endif
