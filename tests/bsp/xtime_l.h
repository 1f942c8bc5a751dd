#include <stdint.h>

#define COUNTS_PER_SECOND 333000000u
typedef uint64_t XTime;
void XTime_GetTime(XTime* now);
