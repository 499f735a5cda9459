#include "runtime/processor.h"

static int allows_avx2 = 1;

void ms_allow_avx2(int is_allowed) { allows_avx2 = is_allowed; }

int ms_uses_avx2(void) {
#ifdef __x86_64__
    return allows_avx2 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("bmi2");
#else
    return 0;
#endif
}
