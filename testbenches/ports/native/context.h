// What all the port models of one simulation share: the timing, the calls, and the first fault.
#pragma once

#include <cmath>
#include <vector>

#include "random.h"
#include "traffic.h"

namespace bittrue {

constexpr u64 kNever = ~u64{0};
// Unless a timing has a limit, this only keeps a runaway device from exhausting our memory.
constexpr u64 kMaxOutstanding = 1 << 16;

// Mirrors `_Timing` in sim/native/harness.py. The fields are described in vectors/timing.py, and
// `address_first` in design/options.py.
struct Timing {
    u64 read_latency_low, read_latency_high, write_latency_low, write_latency_high;
    u64 longest_stall_cycles, ready_waits_for_valid, reorder, address_first, max_outstanding;
    double stall_probability, error_probability, cycles_per_byte;

    // Nothing but the device interrupts a burst, so most cycles are like the one before. A port
    // then cruises: it takes a short path through such a cycle, which must change nothing.
    bool allows_cruising() const { return !stall_probability && !cycles_per_byte && !reorder; }
};

// An argument's bytes in the device's address space. They belong to a NumPy array.
struct Buffer {
    std::string name;
    std::string port;  // The only port that reaches it; any port if empty.
    u64 address, size;
    uint8_t* bytes;
    u64 call;
    // If set, it gets a copy of the bytes and then a 1, before the first of them is written.
    uint8_t* backup;

    void before_writing() {
        if (!backup) return;
        std::memcpy(backup, bytes, size);
        backup[size] = 1, backup = nullptr;
    }
};

// The record of one call. Ports know a call by its index in `Context::calls`.
struct Call {
    std::vector<Buffer> buffers;
    std::vector<Traffic> traffic;  // By `Port::counters_slot`
    bool waits_for_done = false;   // It shares a RAM or a buffer's address with an earlier call.
    u64 gap_cycles = 0;            // A delay between the device being ready and this call's start
    // In cycles since power-up: the start command, ap_start, ap_done, and the last stream beat.
    u64 began = kNever, started = kNever, done = kNever, ended = kNever;
};

struct Context {
    Timing timing{1, 1, 1, 1, 0, 0, 0, 0, kMaxOutstanding, 0, 0, 0};
    Random random;
    // For draws that must leave the stalls of a seed, and so its cycle counts, as they are.
    Random side_random;
    std::vector<Call> calls;       // The current batch
    u64 calls_begun = 0;           // How many of those have had their start command
    std::vector<Buffer*> mapped;   // The buffers of the calls in flight
    u64 cycle = 0;                 // Rising edges since power-up
    u64 last_progress = 0;         // The last cycle in which data moved
    u64 watchdog_cycles = kNever;  // The longest time without progress
    u64 max_cycles = kNever;       // The longest call
    u64 deadline = kNever;         // When the oldest call in flight reaches `max_cycles`
    // A call that holds ap_done for want of ap_continue, so that no later call may give output.
    u64 blocking_call = kNever;
    u64 first_result_cycle = 0;  // Before this, an ap_vld marks a result for no sample of ours.
    double memory_free_at = 0;   // When a memory with a cap has moved all the bytes so far
    bool has_unsent_input = false;  // Set while a hang is being described
    bool measuring = false;
    bool runs_freely = false;  // The device needs no start command for each call.
    bool may_access = false;   // A call is in flight, or the device runs freely.
    bool probing = false;      // Every withheld READY is released, to tell a deadlock's cause.
    bool stalls = false;       // The timing has stalls, and nothing has suspended them.
    bool goal_may_be_reached = false;
    std::string fault_kind, fault;
    std::string advice;  // The likely cause of the deadlock that is being probed, in lines

    void progress() { last_progress = cycle; }
    // The harness itself holds the device up in this cycle, which no limit may count.
    void excuse_cycle() { progress(), deadline += deadline != kNever; }

    // Charges a beat that moves in cycle `moves_in` to the cap that all ports share. Returns the
    // first cycle in which that port may move another. Ports are thus served in turn.
    BT_INLINE u64 charge(u64 bytes, u64 moves_in) {
        if (!timing.cycles_per_byte) return 0;
        memory_free_at = std::max(memory_free_at, moves_in - 1.0) + bytes * timing.cycles_per_byte;
        return u64(std::ceil(memory_free_at));
    }

    // A port calls this when the device gives output for `call`.
    void check_output(const std::string& port, u64 call) {
        if (call > blocking_call) {
            violate("continue-waits", port, "the next call gives output before ap_continue");
        }
    }

    // Only the first fault counts: the rest follow from it.
    BT_COLD void fail(const char* kind, const std::string& message) {
        if (!fault_kind.empty()) return;
        fault_kind = kind;
        fault = message;
    }
    BT_COLD void violate(const char* rule, const std::string& port, const std::string& what) {
        fail("protocol", port + ": " + what + format(", cycle %" PRIu64 " [%s]", cycle, rule));
    }
    BT_COLD void out_of_bounds(const std::string& port, const std::string& what) {
        fail("out_of_bounds", port + ": " + what + format(", cycle %" PRIu64, cycle));
    }
};

}  // namespace bittrue
