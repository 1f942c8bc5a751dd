// The counters of one direction of one port.
#pragma once

#include <array>

#include "context.h"

namespace bittrue {

class Traffic {
  public:
    // Every measured cycle falls in exactly one of these.
    enum Bin { kData, kMemory, kDevice, kIdle };

    void count(Bin bin, u64 outstanding = 0) {
        ++bins_[bin];
        outstanding_sum_ += outstanding;
        outstanding_max_ = std::max(outstanding_max_, outstanding);
    }
    void add_burst(int beats) { ++bursts_[beats]; }
    void add_latency(u64 cycles) {
        latency_min_ = latencies_++ ? std::min(latency_min_, cycles) : cycles;
        latency_max_ = std::max(latency_max_, cycles);
        latency_sum_ += cycles;
    }
    u64 beats() const { return bins_[kData]; }

    std::string json(const char* direction) const {
        std::string bursts;
        for (int beats = 1; beats <= 256; ++beats) {
            if (!bursts_[beats]) continue;
            bursts +=
                format("%s[%d,%" PRIu64 "]", bursts.empty() ? "" : ",", beats, bursts_[beats]);
        }
        return format("\"%s\":{\"bins\":[%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64
                      "],"
                      "\"bytes\":%" PRIu64 ",\"errors\":%" PRIu64 ",\"throttled\":%" PRIu64
                      ","
                      "\"latency\":[%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64
                      "],"
                      "\"outstanding\":[%" PRIu64 ",%" PRIu64 "],\"bursts\":[",
                      direction, bins_[0], bins_[1], bins_[2], bins_[3], bytes, errors, throttled,
                      latencies_, latency_sum_, latency_min_, latency_max_, outstanding_sum_,
                      outstanding_max_) +
               bursts + "]}";
    }

    u64 bytes = 0, errors = 0;
    u64 throttled = 0;  // The kMemory cycles that are stalls in a transfer rather than latency

  private:
    std::array<u64, 4> bins_{};
    std::array<u64, 257> bursts_{};
    u64 latencies_ = 0, latency_sum_ = 0, latency_min_ = 0, latency_max_ = 0;
    u64 outstanding_sum_ = 0, outstanding_max_ = 0;
};

}  // namespace bittrue
