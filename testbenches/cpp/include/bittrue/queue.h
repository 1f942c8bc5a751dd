// What an hls::stream holds. The runtime fills and drains one without knowing its type.
#pragma once

namespace bittrue {

struct Queue {
    unsigned long value_bytes;
    char* values;
    unsigned long first, end, capacity;
    // Whether the code has asked if it is empty or full, so that timing can change its results.
    bool was_polled;
};

}  // namespace bittrue

extern "C" {
// Returns the room for one more value.
void* bittrue_push(bittrue::Queue*);
// Removes the first value, and returns it until the next push. Only a test bench can get null.
void* bittrue_pop(bittrue::Queue*);
// Lets the tasks run, and returns how many values there are then.
unsigned long bittrue_poll(bittrue::Queue*);
void bittrue_release(bittrue::Queue*);
// Calls `pass(context)` again and again, whenever its streams let it.
void bittrue_start_task(void (*pass)(void*), void* context);
}
