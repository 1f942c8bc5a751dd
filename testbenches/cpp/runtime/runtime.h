// What the model's program and the test bench's program share. None of it is sanitized.
#pragma once

#include <bittrue/queue.h>

#include <cstdint>
#include <string>
#include <vector>

namespace bittrue {

// A message is a list of byte strings. Python's side of this is in process.py.
using Message = std::vector<std::string>;
using Words = std::vector<uint64_t>;

void send(const Message&);
// Ends the process once Python has gone.
Message receive();
std::string packed(const Words&);
Words unpacked(const std::string&);

// Reports a fault with the call stack, and ends the process. `address` is what was accessed.
[[noreturn]] void fault(const char* kind, const std::string& detail = "", uint64_t address = 0);

// The basic blocks that have run, in the build that counts them, and how many may.
extern uint64_t steps, step_limit;
// The first undefined behaviour in the user's own files, as `file:line: what`.
extern std::string undefined_behaviour;
extern bool is_in_call;

// Runs the tasks until none can move. Returns whether any did.
bool run_tasks();
std::string content(const Queue&, size_t most_values = SIZE_MAX);
void append(Queue&, const std::string& values);

// Each program says what reading an empty stream means.
void on_empty_read(const Queue*);

}  // namespace bittrue
