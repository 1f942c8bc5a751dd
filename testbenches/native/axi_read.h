// The read half of an AXI4 memory port.
#pragma once

#include "axi_burst.h"
#include "traffic.h"

namespace bittrue {

// The memory is always ready. This only keeps a runaway device from exhausting ours.
constexpr size_t kMaxOutstanding = 1 << 16;

class AxiRead final : public Port {
  public:
    AxiRead(Context& context, const std::string& name, bool drives, Signals& signals)
        : Port(context, name, drives),
          data_(signals["RDATA"]),
          last_(signals["RLAST"]),
          id_(signals["RID"]),
          response_(signals["RRESP"]),
          bus_bytes_(data_.bytes()),
          ar_(context, name, "AR", signals, bus_bytes_),
          r_(context, name, "R", signals),
          acceptor_(context, ar_),
          stalls_(context) {}

    void tick() override {
        bool offered = r_.valid.high(), taken = r_.fires();
        if (context_.measuring) {
            bool waiting = ar_.valid.high() || !bursts_.empty();
            traffic_.count(taken     ? Traffic::kData
                           : offered ? Traffic::kDevice
                           : waiting ? Traffic::kMemory
                                     : Traffic::kIdle,
                           bursts_.size());
            traffic_.throttled += !offered && !bursts_.empty() && bursts_.front().answered;
        }
        if (offered) observe_beat(taken);
        if (ar_.check()) accept(ar_.take());
        if (!drives_ || !context_.fault_kind.empty()) return;
        acceptor_.drive(bursts_.size() < kMaxOutstanding);
        if (!offered || taken) present_beat(offered);
    }

    void clear() override {
        bursts_.clear();
        ar_.clear();
        if (drives_) ar_.ready.set(0), r_.valid.set(0);
    }
    void check_in_reset() override { ar_.check_in_reset(); }

    void begin_call() override {
        traffic_ = {};
        beats_requested_ = 0;
        stalls_.begin_call();
        if (drives_) acceptor_.begin_call();
    }

    void check_at_done() override {
        if (!bursts_.empty() || ar_.valid.high()) {
            context_.violate("outstanding", name, "the call ended with " + state());
        }
    }

    std::string state() const override {
        if (!beats_requested_ && !ar_.valid.high()) return "";
        return format("%" PRIu64 " of %" PRIu64 " requested read beats taken", traffic_.beats(),
                      beats_requested_) +
               (r_.valid.high() && !r_.ready.high()
                    ? "; R is blocked, since the device holds RREADY low"
                : ar_.valid.high() ? "; a request waits on AR"
                                   : "");
    }
    std::string counters() const override { return traffic_.json("read"); }

  private:
    void accept(Burst burst) {
        // A beat may reach past a buffer that ends inside it, but must hold some of the buffer.
        const Buffer* buffer = burst.buffer;
        u64 first = burst.lowest(), last = first + burst.span() - burst.beat_bytes;
        bool early = buffer && first + burst.beat_bytes <= buffer->address;
        if (!buffer || early || last >= buffer->address + buffer->size) {
            context_.trespass(name, ar_.describe(burst) + " reads " +
                                        describe_stray(buffer, early ? first : last));
        }
        const Timing& timing = context_.timing;
        burst.due = context_.cycle +
                    context_.random.between(timing.read_latency_low, timing.read_latency_high);
        beats_requested_ += burst.beats;
        traffic_.add_burst(burst.beats);
        bursts_.push_back(burst);
    }

    void observe_beat(bool taken) {
        auto burst = oldest_with_id(bursts_, id_.get());
        if (burst == bursts_.end()) return;
        if (!burst->answered) traffic_.add_latency(context_.cycle - burst->since);
        burst->answered = true;
        if (!taken) return;
        context_.progress();
        traffic_.bytes += burst->beat_bytes;
        if (++burst->beats_done < burst->beats) return;
        traffic_.errors += response_.get() >= kSlaveError;
        bursts_.erase(burst);
    }

    void present_beat(bool had_data) {
        Burst* burst = next_response(context_, bursts_);
        if (!burst || stalls_.now()) {
            r_.valid.set(0);
            // A device that samples without RVALID must not find the last word still there.
            if (!had_data) return;
            for (Signal* signal : {&data_, &last_, &id_, &response_})
                context_.random.scramble(*signal);
            return;
        }
        r_.valid.set_bit(true);
        id_.set(burst->id);
        last_.set_bit(burst->beats_done + 1 == burst->beats);
        response_.set(burst->fails ? kSlaveError : kOkay);
        if (burst->fails) return context_.random.scramble(data_);

        const Buffer& buffer = *burst->buffer;
        u64 word = burst->beat_address(burst->beats_done) & ~u64(bus_bytes_ - 1);
        u64 offset = word - buffer.address;
        if (word >= buffer.address && offset + bus_bytes_ <= buffer.size) {
            return data_.set_bytes(buffer.bytes + offset);
        }
        uint8_t bytes[kMaxBytes];
        context_.random.fill(bytes, bus_bytes_);
        for (int i = 0; i < bus_bytes_; ++i) {
            if (offset + i < buffer.size) bytes[i] = buffer.bytes[offset + i];
        }
        data_.set_bytes(bytes);
    }

    Signal data_, last_, id_, response_;
    int bus_bytes_;
    AddressChannel ar_;
    Channel r_;
    Acceptor acceptor_;
    Stalls stalls_;
    std::deque<Burst> bursts_;
    Traffic traffic_;
    u64 beats_requested_ = 0;
};

}  // namespace bittrue
