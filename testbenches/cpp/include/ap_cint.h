// C's integers of any width. Each is kept in the next native type, and bittrue cuts it to its
// width wherever it is read (odd_widths.py).
#pragma once

#include <stdio.h>
#include <string.h>

#define BITTRUE_WIDTH(type, bits) \
    typedef signed type int##bits;  \
    typedef unsigned type uint##bits;
#define BITTRUE_5(type, a, b, c, d, e) \
    BITTRUE_WIDTH(type, a) BITTRUE_WIDTH(type, b) BITTRUE_WIDTH(type, c) BITTRUE_WIDTH(type, d) BITTRUE_WIDTH(type, e)
#define BITTRUE_10(type, tens) \
    BITTRUE_5(type, tens##0, tens##1, tens##2, tens##3, tens##4) BITTRUE_5(type, tens##5, tens##6, tens##7, tens##8, tens##9)

// clang-format off
BITTRUE_5(char, 1, 2, 3, 4, 5) BITTRUE_WIDTH(char, 6)
BITTRUE_WIDTH(char, 7) BITTRUE_WIDTH(char, 8)
BITTRUE_5(short, 9, 10, 11, 12, 13) BITTRUE_WIDTH(short, 14)
BITTRUE_WIDTH(short, 15) BITTRUE_WIDTH(short, 16)
BITTRUE_WIDTH(int, 17) BITTRUE_WIDTH(int, 18)
BITTRUE_WIDTH(int, 19) BITTRUE_10(int, 2)
BITTRUE_WIDTH(int, 30) BITTRUE_WIDTH(int, 31)
BITTRUE_WIDTH(int, 32)
BITTRUE_5(long long, 33, 34, 35, 36, 37) BITTRUE_WIDTH(long long, 38)
BITTRUE_WIDTH(long long, 39) BITTRUE_10(long long, 4)
BITTRUE_10(long long, 5) BITTRUE_5(long long, 60, 61, 62, 63, 64)
BITTRUE_5(__int128, 65, 66, 67, 68, 69) BITTRUE_10(__int128, 7)
BITTRUE_10(__int128, 8) BITTRUE_10(__int128, 9)
BITTRUE_10(__int128, 10) BITTRUE_10(__int128, 11)
BITTRUE_5(__int128, 120, 121, 122, 123, 124) BITTRUE_WIDTH(__int128, 125)
BITTRUE_WIDTH(__int128, 126) BITTRUE_WIDTH(__int128, 127)
BITTRUE_WIDTH(__int128, 128)
// clang-format on

#define BITTRUE_MASK(high, low) (~(unsigned __int128)0 >> (127 - (high)) >> (low) << (low))
#define apint_get_range(x, high, low) ((__typeof__((x) + 0))(((x) & BITTRUE_MASK(high, low)) >> (low)))
#define apint_set_range(x, high, low, part) \
    ((__typeof__((x) + 0))(((x) & ~BITTRUE_MASK(high, low)) | ((unsigned __int128)(part) << (low) & BITTRUE_MASK(high, low))))
#define apint_get_bit(x, bit) apint_get_range(x, bit, bit)
#define apint_set_bit(x, bit, value) apint_set_range(x, bit, bit, (value) != 0)
