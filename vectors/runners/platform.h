/* All that runner.c needs from a board. A port is an index into the names that bt_open gets. */
#ifndef BT_PLATFORM_H
#define BT_PLATFORM_H

#include <stddef.h>
#include <stdint.h>

/* Returns 0 if the ports can be used, having otherwise said why not. */
int bt_open(int argc, char** argv, const char* const* port_names, unsigned port_count);

uint32_t bt_read(unsigned port, uint32_t offset);
void bt_write(unsigned port, uint32_t offset, uint32_t value);

/* Physically contiguous memory, aligned to 128 bytes, and its address for the device. Null if
   there is not enough. */
uint8_t* bt_memory(size_t size, uint64_t* physical);
/* Makes the processor's writes visible to the device. */
void bt_flush(const uint8_t* data, size_t size);
/* Makes the device's writes visible to the processor. */
void bt_invalidate(const uint8_t* data, size_t size);

uint64_t bt_microseconds(void);

/* Keeps an output for `bittrue compare`, in place of any of that name. Returns 0 on success. */
int bt_save(const char* name, const uint8_t* data, size_t size);

#endif
