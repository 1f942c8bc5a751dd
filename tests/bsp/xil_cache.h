#include <stdint.h>

typedef intptr_t INTPTR;
void Xil_DCacheFlushRange(INTPTR address, uint32_t size);
void Xil_DCacheInvalidateRange(INTPTR address, uint32_t size);
