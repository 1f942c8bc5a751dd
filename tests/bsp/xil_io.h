/* The few declarations of the vendor's standalone library that platform_baremetal.c uses. */
#include <stdint.h>

typedef uintptr_t UINTPTR;
uint32_t Xil_In32(UINTPTR address);
void Xil_Out32(UINTPTR address, uint32_t value);
