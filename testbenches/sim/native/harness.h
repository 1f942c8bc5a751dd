// The per-cycle loop: reset, every port, and the watchdog.
#pragma once

#include <functional>

#include "batch.h"

namespace bittrue {

// These two mirror `Goal` and `Status` in harness.py.
enum Goal { kAnswers, kCalls, kQuiet, kCycles, kForever };
enum Status { kRunning, kReached, kFaulted };

class Harness {
  public:
    void add_port(std::unique_ptr<Port> port) {
        if (port->turn == Port::kAfterData) clocked_.push_back(port.get());
        if (port->turn == Port::kWithData)
            clocked_.insert(clocked_.begin() + data_ports_++, &*port);
        if (port->turn == Port::kBeforeData) clocked_.insert(clocked_.begin(), &*port), ++data_ports_;
        batch.add(std::move(port));
    }

    void add_reset(Signal signal, bool active_high) {
        resets_.push_back({signal, active_high});
        signal.set(active_high);
    }

    // Holds reset for `cycles`. VALID must be low after the first `grace_edges` of them.
    void reset(u64 cycles, u64 grace_edges) {
        reset_left_ = cycles;
        reset_edges_ = 0;
        grace_edges_ = grace_edges;
    }

    // `cycles` is the length of a kCycles wait, or of the silence that ends a kQuiet one.
    Status aim(Goal goal, u64 cycles) {
        goal_ = goal;
        goal_cycles_ = cycles;
        goal_since_ = context.cycle;
        silence_limit_ = goal == kQuiet ? std::max(cycles + 1, context.watchdog_cycles)
                                        : context.watchdog_cycles;
        // A wait that the host chooses is no part of the call's time.
        if (goal == kCycles && context.deadline != kNever) context.deadline += cycles;
        context.progress();
        context.goal_may_be_reached = true;
        batch.update();
        return !context.fault_kind.empty() ? kFaulted : reached() ? kReached : kRunning;
    }

    BT_INLINE Status tick() {
        if (!in_reset_) {
            step_ports();
        } else if (++reset_edges_ > grace_edges_ && !resets_.empty()) {
            for (Port* port : clocked_) port->check_in_reset();
        }
        ++context.cycle;
        if (in_reset_ || reset_left_) drive_reset();
        if (!context.fault_kind.empty()) return kFaulted;
        batch.update();
        if (!context.probing && reached()) return kReached;
        watch();
        return context.fault_kind.empty() ? kRunning : kFaulted;
    }

    void wake() {
        for (Port* port : clocked_) port->wake();
    }

    // What every port has seen and waits for.
    std::string state() {
        context.has_unsent_input = std::any_of(batch.ports.begin(), batch.ports.end(),
                                               [&](auto& port) { return port->sending(batch.ended); });
        std::string text;
        for (auto& port : batch.ports) {
            if (std::string line = port->state(); !line.empty())
                text += "\n  " + port->name + ": " + line;
        }
        return text;
    }

    Context context;
    Batch batch{context};

  private:
    static constexpr u64 kProbeCycles = 64;

    // A processor predicts a virtual call far better where each port has a call site of its own.
    BT_INLINE void step_ports() {
        Port* const* ports = clocked_.data();
        const size_t count = clocked_.size();
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; ++i) {
            if (i == count) return;
            ports[i]->step();
        }
        for (size_t i = 8; i < count; ++i) ports[i]->step();
    }

    BT_NOINLINE void drive_reset() {
        in_reset_ = reset_left_ > 0;
        for (auto& [signal, active_high] : resets_) signal.set(in_reset_ == active_high);
        if (!in_reset_) return;
        --reset_left_;
        wake();
        for (auto& port : batch.ports) port->clear();
        batch.abandon();
        context.goal_may_be_reached = true;
    }

    BT_INLINE bool reached() {
        if (goal_ <= kCalls && !context.goal_may_be_reached) return false;
        context.goal_may_be_reached = false;
        return test_goal();
    }

    BT_NOINLINE bool test_goal() const {
        auto none = [&](bool (Port::*test)() const) {
            return std::none_of(clocked_.begin(), clocked_.end(), std::mem_fn(test));
        };
        switch (goal_) {
        case kAnswers: return none(&Port::awaited);
        case kCalls: return batch.is_over();
        case kQuiet:
            return context.cycle - context.last_progress > goal_cycles_ && none(&Port::unsettled);
        case kCycles: return context.cycle - goal_since_ >= goal_cycles_;
        default: return false;
        }
    }

    bool is_silent() const { return context.cycle - context.last_progress > silence_limit_; }
    // After a call, the device has as long again to fall silent.
    bool is_late() const {
        return goal_ == kQuiet ? context.last_progress - goal_since_ > context.max_cycles
                               : context.cycle > context.deadline;
    }

    BT_INLINE void watch() {
        if ((is_silent() || is_late() || context.probing) && goal_ != kCycles) diagnose();
    }

    BT_COLD void diagnose() {
        if (context.probing) {
            if (context.cycle >= probe_ends_) context.fail("hang", diagnosis_);
        } else if (is_silent()) {
            context.advice.clear();
            for (auto& port : batch.ports) {
                if (std::string line = port->advice(); !line.empty())
                    context.advice += "\n  " + line;
            }
            diagnosis_ = format("no data moved for %" PRIu64 " cycles after cycle %" PRIu64,
                                silence_limit_, context.last_progress) +
                         state() + context.advice;
            if (context.advice.empty()) {
                diagnosis_ += "\n  If the device only computes for that long, raise watchdog_cycles.";
            }
            // The cause may be a VALID that waits for a READY that we withhold.
            context.probing = true;
            context.stalls = false;
            probe_ends_ = context.cycle + kProbeCycles;
        } else {
            context.fail("hang", format("the call still moves data after %" PRIu64 " cycles",
                                        context.max_cycles) +
                                     state() + "\n  If it does need longer, raise max_cycles.");
        }
    }

    std::vector<Port*> clocked_;  // The observers, the data ports, and then the control models
    u64 data_ports_ = 0;
    std::vector<std::pair<Signal, bool>> resets_;
    bool in_reset_ = true;
    u64 reset_left_ = 0, reset_edges_ = 0, grace_edges_ = 1;
    Goal goal_ = kCycles;
    u64 goal_cycles_ = 0, goal_since_ = 0, silence_limit_ = kNever, probe_ends_ = 0;
    std::string diagnosis_;
};

}  // namespace bittrue
