// The counters of one direction of one port, for one call.
#pragma once

#include <array>
#include <vector>

#include "signal.h"
#include "support.h"

namespace bittrue {

class Traffic {
  public:
    // Every measured cycle falls in exactly one of these.
    enum Bin { kData, kMemory, kDevice, kIdle };

    void count(Bin bin, u64 outstanding = 0) {
        ++bins_[bin];
        outstanding_sum_ += outstanding;
        outstanding_max_ = std::max(outstanding_max_, outstanding);
        if (--until_mark_ == 0) mark();
    }
    // Only for cycles without data.
    void count_many(u64 cycles, Bin bin, u64 outstanding) {
        if (!cycles) return;
        bins_[bin] += cycles;
        outstanding_sum_ += cycles * outstanding;
        outstanding_max_ = std::max(outstanding_max_, outstanding);
        for (; cycles >= until_mark_; mark()) cycles -= until_mark_;
        until_mark_ -= cycles;
    }
    void add_burst(size_t beats) {
        if (beats >= bursts_.size()) bursts_.resize(beats + 1);
        ++bursts_[beats];
    }
    void add_latency(u64 cycles) {
        latency_min_ = latencies_++ ? std::min(latency_min_, cycles) : cycles;
        latency_max_ = std::max(latency_max_, cycles);
        latency_sum_ += cycles;
    }
    u64 beats() const { return bins_[kData]; }

    // calls/counters.py reads this.
    void append_to(std::vector<u64>& words) const {
        words.insert(words.end(), {bins_[kData], bins_[kMemory], bins_[kDevice], bins_[kIdle],
                                   throttled, bytes, errors, latencies_, latency_sum_, latency_min_,
                                   latency_max_, outstanding_sum_, outstanding_max_, 0, 0});
        const size_t bursts = words.size();
        for (u64 beats = 1; beats < bursts_.size(); ++beats) {
            if (bursts_[beats]) words.insert(words.end(), {beats, bursts_[beats]});
        }
        const size_t timeline = words.size();
        append_timeline(words);
        words[bursts - 2] = timeline - bursts, words[bursts - 1] = words.size() - timeline;
    }

    u64 bytes = 0, errors = 0;
    u64 throttled = 0;  // The kMemory cycles that are stalls in a transfer rather than latency

  private:
    static constexpr u64 kMarks = 128, kFirstStepCycles = 8;

    // When the marks run out, every other one goes, so a call of any length fits.
    BT_COLD void mark() {
        marks_.push_back(beats());
        if (marks_.size() == kMarks) {
            step_cycles_ *= 2;
            for (u64 i = 0; i < kMarks / 2; ++i) marks_[i] = marks_[2 * i + 1];
            marks_.resize(kMarks / 2);
        }
        until_mark_ = step_cycles_;
    }

    // The cycles and the beats of each step.
    void append_timeline(std::vector<u64>& words) const {
        u64 before = 0;
        auto add = [&](u64 cycles, u64 so_far) {
            words.insert(words.end(), {cycles, so_far - before});
            before = so_far;
        };
        for (u64 so_far : marks_) add(step_cycles_, so_far);
        if (until_mark_ < step_cycles_) add(step_cycles_ - until_mark_, beats());
    }

    std::array<u64, 4> bins_{};
    u64 until_mark_ = kFirstStepCycles, step_cycles_ = kFirstStepCycles;
    std::vector<u64> bursts_;  // How many there were, by length
    u64 latencies_ = 0, latency_sum_ = 0, latency_min_ = 0, latency_max_ = 0;
    u64 outstanding_sum_ = 0, outstanding_max_ = 0;
    std::vector<u64> marks_;  // The beats so far, at the end of each step
};

}  // namespace bittrue
