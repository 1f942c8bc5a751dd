# The runner for Linux. To cross-compile: make CC=arm-linux-gnueabihf-gcc
CFLAGS ?= -std=c99 -O2 -Wall -Wextra

runner: runner.c platform_uio.c platform.h vectors.h
	$(CC) $(CFLAGS) -o $@ runner.c platform_uio.c
