/* The platform for Linux, with UIO for registers and u-dma-buf for memory. It has not been run on
   a board.

       runner udmabuf0 OUTPUT_FOLDER /dev/uio0 [/dev/uio1 ...]

   There is one UIO device for each port, in the order of bt_port_names in vectors.h. */
#define _POSIX_C_SOURCE 200809L

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "platform.h"

/* Where /sys and /dev are. */
#ifndef BT_ROOT
#define BT_ROOT ""
#endif

enum { MAX_PORTS = 16, PATH_BYTES = 512 };

static volatile uint32_t* registers[MAX_PORTS];
static const char *buffer_name, *output_folder;
static uint8_t* buffer;

static void give_up(const char* path) {
    perror(path);
    exit(2);
}

static uint64_t read_attribute(const char* class_name, const char* device, const char* attribute) {
    char path[PATH_BYTES], text[32] = {0};
    snprintf(path, sizeof path, BT_ROOT "/sys/class/%s/%s/%s", class_name, device, attribute);
    int file = open(path, O_RDONLY);
    if (file < 0 || read(file, text, sizeof text - 1) <= 0) give_up(path);
    close(file);
    return strtoull(text, NULL, 0);
}

static void write_attribute(const char* attribute, size_t value) {
    char path[PATH_BYTES], text[32];
    snprintf(path, sizeof path, BT_ROOT "/sys/class/u-dma-buf/%s/%s", buffer_name, attribute);
    int file = open(path, O_WRONLY),
        length = snprintf(text, sizeof text, "%lu", (unsigned long)value);
    if (file < 0 || write(file, text, (size_t)length) != length) give_up(path);
    close(file);
}

static void* map_device(const char* name, size_t size) {
    char path[PATH_BYTES];
    snprintf(path, sizeof path, BT_ROOT "/dev/%s", name);
    int file = open(path, O_RDWR);
    void* mapped =
        file < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapped == MAP_FAILED) give_up(path);
    close(file);
    return mapped;
}

static const char* last_part(const char* path) {
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

int bt_open(int argc, char** argv, const char* const* port_names, unsigned port_count) {
    if (argc != 3 + (int)port_count || port_count > MAX_PORTS) {
        printf("usage: %s UDMABUF OUTPUT_FOLDER", argv[0]);
        for (unsigned i = 0; i < port_count; i++) printf(" UIO_OF_%s", port_names[i]);
        printf("\n");
        return 1;
    }
    buffer_name = last_part(argv[1]);
    output_folder = argv[2];
    if (mkdir(output_folder, 0777) && errno != EEXIST) give_up(output_folder);
    for (unsigned i = 0; i < port_count; i++) {
        const char* name = last_part(argv[3 + i]);
        registers[i] = map_device(name, (size_t)read_attribute("uio", name, "maps/map0/size"));
    }
    return 0;
}

uint32_t bt_read(unsigned port, uint32_t offset) { return registers[port][offset / 4]; }
void bt_write(unsigned port, uint32_t offset, uint32_t value) {
    registers[port][offset / 4] = value;
}

uint8_t* bt_memory(size_t size, uint64_t* physical) {
    if (read_attribute("u-dma-buf", buffer_name, "size") < size) return NULL;
    *physical = read_attribute("u-dma-buf", buffer_name, "phys_addr");
    return buffer = map_device(buffer_name, size ? size : 1);
}

static void synchronise(const uint8_t* data, size_t size, const char* owner) {
    write_attribute("sync_offset", (size_t)(data - buffer));
    write_attribute("sync_size", size);
    write_attribute("sync_direction", 0); /* Both ways */
    write_attribute(owner, 1);
}

void bt_flush(const uint8_t* data, size_t size) { synchronise(data, size, "sync_for_device"); }
void bt_invalidate(const uint8_t* data, size_t size) { synchronise(data, size, "sync_for_cpu"); }

uint64_t bt_microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000u + (uint64_t)now.tv_nsec / 1000u;
}

int bt_save(const char* name, const uint8_t* data, size_t size) {
    char path[PATH_BYTES];
    if (snprintf(path, sizeof path, "%s/%s", output_folder, name) >= PATH_BYTES) return 1;
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    if (file < 0) return 1;
    int written = write(file, data, size) == (ssize_t)size;
    return close(file) || !written;
}
