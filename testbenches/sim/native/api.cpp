// The C interface that harness.py calls. Python keeps alive all the memory that it passes in.
// The build includes the header of every port kind before this file.
#include "harness.h"

using namespace bittrue;

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace {

struct Session : Harness {
    std::string text;     // Backs the last string returned
    Random saved_random;  // While stalls are suspended
    std::vector<u64> words;  // Backs the last records returned
};

void set_stalls(Context& context) {
    context.stalls = context.timing.stall_probability != 0 && !context.probing;
}

}  // namespace

EXPORT Session* bt_open(u64 runs_freely) {
    auto* s = new Session;
    s->context.may_access = s->context.runs_freely = runs_freely;
    return s;
}
EXPORT void bt_close(Session* s) { delete s; }

// `layout` is "role index bits ..." for each of the port's signals, whose value is at pins[index].
// Returns null if no header defines `model`.
EXPORT Port* bt_add_port(Session* s, const char* model, const char* name, u64 drives,
                         const char* layout, void** pins) {
    auto found = port_models().find(model);
    if (found == port_models().end()) return nullptr;
    Signals signals;
    char role[32];
    for (int index, bits, used;
         std::sscanf(layout, "%31s %d %d%n", role, &index, &bits, &used) == 3;) {
        signals[role] = Signal(pins[index], bits);
        layout += used;
    }
    s->add_port(found->second({s->context, s->batch, name, drives != 0, signals}));
    return s->batch.ports.back().get();
}
EXPORT void bt_add_reset(Session* s, void* storage, u64 active_high) {
    s->add_reset(Signal(storage, 1), active_high);
}
EXPORT void bt_reset(Session* s, u64 cycles, u64 grace_edges) { s->reset(cycles, grace_edges); }

// ---- Setting up a batch ----

EXPORT void bt_set_timing(Session* s, const Timing* timing, u64 seed, u64 watchdog_cycles,
                          u64 max_cycles) {
    Context& context = s->context;
    context.timing = *timing;
    set_stalls(context);
    context.random = Random(seed);
    context.side_random = Random(Random(~seed).next());
    context.watchdog_cycles = watchdog_cycles;
    context.max_cycles = max_cycles;
}
// What happens while stalls are suspended leaves their later pattern as it would have been.
EXPORT void bt_suspend_stalls(Session* s) {
    s->saved_random = s->context.random;
    s->context.stalls = false;
}
EXPORT void bt_resume_stalls(Session* s) {
    s->context.random = s->saved_random;
    set_stalls(s->context);
}
EXPORT void bt_open_batch(Session* s, u64 calls) { s->batch.open(calls); }
EXPORT void bt_schedule(Session* s, u64 call, u64 waits_for_done, u64 gap_cycles) {
    s->context.calls[call].waits_for_done = waits_for_done;
    s->context.calls[call].gap_cycles = gap_cycles;
}
EXPORT void bt_map(Session* s, u64 call, const char* name, const char* port, u64 address,
                   uint8_t* bytes, u64 size, uint8_t* backup) {
    s->context.calls[call].buffers.push_back({name, port, address, size, bytes, call, backup});
}
EXPORT void bt_load(Port* port, u64 call, uint8_t* bytes, u64 count, u64 a, u64 b, u64 c, u64 d) {
    port->load(call, {bytes, count, {a, b, c, d}});
}
// Loads every call of the batch alike, each with its own row of `bytes`.
EXPORT void bt_load_each(Session* s, Port* port, uint8_t* bytes, u64 row_bytes, u64 count, u64 a,
                         u64 b, u64 c, u64 d) {
    for (u64 call = 0; call < s->batch.size(); ++call) {
        port->load(call, {bytes + call * row_bytes, count, {a, b, c, d}});
    }
}

// ---- The steps of batch.h, for a host in Python ----

EXPORT void bt_present(Session* s) { s->batch.present(); }
EXPORT void bt_start_measuring(Session* s) { s->batch.start_measuring(); }
EXPORT void bt_begin(Session* s) { s->batch.begin(); }
EXPORT void bt_accept(Session* s) { s->batch.accept(); }
EXPORT void bt_finish(Session* s) { s->batch.finish(); }
EXPORT void bt_run_freely(Session* s) { s->batch.run_freely(); }
EXPORT void bt_release_inputs(Session* s) { s->batch.release_inputs(); }
EXPORT void bt_capture_outputs(Session* s) { s->batch.capture_outputs(); }

// ---- Results ----

EXPORT const void* bt_collect(Port* port, u64 record, u64* size) {
    Bytes bytes = port->collect(record);
    *size = bytes.size;
    return bytes.data;
}
// The name and the direction of each port that counts its traffic. Names are plain identifiers.
EXPORT const char* bt_counted_ports(Session* s) {
    s->text.clear();
    for (auto& port : s->batch.ports) {
        if (port->direction) s->text += port->name + " " + port->direction + " ";
    }
    return s->text.c_str();
}
// A row for each call, with its four cycles and the byte at which its counters end; then those.
EXPORT const void* bt_records(Session* s, u64* size) {
    constexpr u64 kRow = 5;
    const std::vector<Call>& calls = s->context.calls;
    std::vector<u64>& words = s->words;
    words.resize(kRow * calls.size());
    for (u64 n = 0; n < calls.size(); ++n) {
        const Call& call = calls[n];
        for (const Traffic& traffic : call.traffic) traffic.append_to(words);
        const u64 row[kRow] = {call.began, call.started, call.done, call.ended, 8 * words.size()};
        std::copy_n(row, kRow, &words[kRow * n]);
    }
    *size = 8 * words.size();
    return words.data();
}
EXPORT u64 bt_calls_begun(Session* s) { return s->batch.begun(); }
EXPORT u64 bt_calls_ended(Session* s) { return s->batch.ended; }

// ---- Time and faults ----

EXPORT u64 bt_aim(Session* s, u64 goal, u64 cycles) { return s->aim(Goal(goal), cycles); }
// One rising edge, for a device that another simulator clocks.
EXPORT u64 bt_tick(Session* s) {
    Status status = s->tick();
    s->wake();
    return status;
}

// Clocks a Verilated device until the goal is reached, for `cycles` at most.
EXPORT u64 bt_run(Session* s, bool (*clock)(void*), void* model, u64 cycles) {
    Status status = kRunning;
    while (status == kRunning && cycles--) {
        status = s->tick();
        if (clock(model)) continue;
        s->context.fail("crash", format("the RTL stopped the simulation in cycle %" PRIu64
                                        " with $finish, $stop, $error or $fatal",
                                        s->context.cycle - 1));
        status = kFaulted;
    }
    s->wake();
    return status;
}

EXPORT u64 bt_cycle(Session* s) { return s->context.cycle; }
EXPORT void bt_violate(Session* s, const char* rule, const char* port, const char* what) {
    s->context.violate(rule, port, what);
}
EXPORT const char* bt_fault_kind(Session* s) { return s->context.fault_kind.c_str(); }
EXPORT const char* bt_fault(Session* s) { return s->context.fault.c_str(); }
