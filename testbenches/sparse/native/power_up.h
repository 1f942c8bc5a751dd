// Fills a device's state at power-up. power_up.py describes the values, and makes the tables.
#pragma once

#include "sparse.h"

extern "C" {
// Declared here, since <stdio.h> would take longer to parse than a small device does.
struct _IO_FILE;
_IO_FILE* fopen(const char*, const char*);
int fclose(_IO_FILE*);
int fscanf(_IO_FILE*, const char*, ...);
int fprintf(_IO_FILE*, const char*, ...);
int puts(const char*);
int fflush(_IO_FILE*);
void* calloc(__SIZE_TYPE__, __SIZE_TYPE__);
void free(void*);
}

// A register, or the words of a memory.
struct Storage {
    u64 offset, stride_bytes, bits, words;
    // For a variable that starts at random: its key, the bits of each element, and our first bit.
    u64 key, element_bits, first_bit;
    // For the others, in hexadecimal, lowest digit first: the bits that are 1, and those that are X.
    // If those are empty too, it is all X.
    const char *ones, *unknowns;
};

inline u64 random_word(u64 seed, u64 key, u64 element, u64 word) {
    u64 z = key + seed * 0x9e3779b97f4a7c15 + (element << 16 | word) * 0xd1342543de82ef95;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return seed ? z ^ z >> 31 : 0;
}

inline u64 least(u64 a, u64 b) { return a < b ? a : b; }

// Sets up to 64 bits that are clear so far.
inline void set_bits(u8* word, u64 place, u64 count, u64 value) {
    u128 bits = u128(value & ~0ull >> (64 - count)) << place % 8;
    for (u8* byte = word + place / 8; bits; bits >>= 8) *byte++ |= bits;
}

inline u64 digit(const char* text, u64 place) {
    const char letter = text[place / 4];
    return (letter <= '9' ? letter - '0' : letter - 'a' + 10) >> place % 4;
}

inline void fill(u8* state, const Storage& storage, u64 seed) {
    for (u64 word = 0; word < storage.words; ++word) {
        u8* bytes = state + storage.offset + word * storage.stride_bytes;
        for (u64 place = 0, count; place < storage.bits; place += count) {
            const u64 at = storage.first_bit + word * storage.bits + place;
            u64 value;
            if (storage.element_bits) {
                const u64 element = at / storage.element_bits, inside = at % storage.element_bits;
                count = least(storage.element_bits - inside, 64 - inside % 64);
                value = random_word(seed, storage.key, element, inside / 64) >> inside % 64;
            } else if (!*storage.ones) {
                count = 64, value = -(seed & 1);
            } else {
                count = 4 - at % 4;
                value = digit(storage.ones, at) | (digit(storage.unknowns, at) & -(seed & 1));
            }
            count = least(count, storage.bits - place);
            set_bits(bytes, place, count, value);
        }
    }
}

// Returns the hexadecimal number on a line of a file.
inline u64 read_line(const char* path, int line) {
    u64 number = 0;
    if (_IO_FILE* file = fopen(path, "r")) {
        while (line-- >= 0) fscanf(file, "%llx", &number);
        fclose(file);
    }
    return number;
}

// Adds a line to a file, with the highest word first.
template <int N>
void write_line(const char* path, const Wide<N>& numbers) {
    if (_IO_FILE* file = fopen(path, "a")) {
        for (int i = N - 1; i >= 0; --i) fprintf(file, i ? "%lld " : "%lld\n", numbers.w[i]);
        fclose(file);
    }
}
