/* Which of the processor's instructions the loops may use. Every choice gives the same bytes. */
#pragma once

int ms_uses_avx2(void);

/* For tests: with 0, keep to the instructions that every processor has. It holds for the whole process. */
void ms_allow_avx2(int is_allowed);
