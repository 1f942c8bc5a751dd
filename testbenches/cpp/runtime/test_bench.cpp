// The test bench's program. Each call of the top waits while Python works on its arguments.
#include <cstdio>
#include <cstring>
#include <iostream>

#include "runtime.h"

extern "C" const char* __asan_locate_address(void*, char*, size_t, void** start, size_t* size);

namespace bittrue {
namespace {

// As `_Step` in test_bench.py.
enum Step { kRead, kReadStream, kWrite, kDrop, kAppend };

// Returns the bytes from an address to the end of its variable or allocation; 0 if unknown.
uint64_t bytes_from(void* address) {
    char name[2];
    void* start = nullptr;
    size_t size = 0;
    __asan_locate_address(address, name, sizeof name, &start, &size);
    const uint64_t offset = uint64_t(address) - uint64_t(start);
    return offset < size ? size - offset : 0;
}

// Unlike memcpy, this is not checked: the size of a variable may be unknown, and overstated.
void copy(volatile char* to, const volatile char* from, size_t size) {
    while (size--) *to++ = *from++;
}

}  // namespace

void on_empty_read(const Queue*) {
    static bool was_told = false;
    if (!was_told) send({"empty"});
    was_told = true;
}

}  // namespace bittrue

using namespace bittrue;

// `kinds` has a `p` for each pointer and a `v` for each value. Measuring a value would search the
// whole stack.
extern "C" void bittrue_test_bench_call(void** slots, const char* kinds) {
    std::cout.flush();
    fflush(nullptr);
    Words places;
    for (int i = 0; kinds[i]; i++) {
        places.push_back(uint64_t(slots[i]));
        places.push_back(kinds[i] == 'p' ? bytes_from(slots[i]) : 0);
    }
    send({"call", packed(places)});
    for (;;) {
        // Each step has a kind, an address and a size, and then a string.
        const Message request = receive();
        const Words steps = unpacked(request[1]);
        Message answer;
        for (size_t i = 0; 3 * i < steps.size(); i++) {
            char* address = reinterpret_cast<char*>(steps[3 * i + 1]);
            Queue* queue = reinterpret_cast<Queue*>(address);
            const size_t size = steps[3 * i + 2];
            switch (steps[3 * i]) {
                case kRead:
                    answer.emplace_back(size, 0);
                    copy(&answer.back()[0], address, size);
                    break;
                case kReadStream: answer.push_back(content(*queue, size)); break;
                case kWrite: copy(address, request[2 + i].data(), size); break;
                case kDrop: queue->first += size; break;
                case kAppend: append(*queue, request[2 + i]); break;
            }
        }
        if (request[0] == "return") return;
        send(answer);
    }
}
