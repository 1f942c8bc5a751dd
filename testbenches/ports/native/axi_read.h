// The read half of an AXI4 memory port.
#pragma once

#include "axi_burst.h"

namespace bittrue {

class AxiRead final : public Port {
  public:
    explicit AxiRead(const Wiring& wiring)
        : Port(wiring, kWithData, "read"),
          data_(wiring.signals["RDATA"]),
          last_(wiring.signals["RLAST"]),
          id_(wiring.signals["RID"]),
          response_(wiring.signals["RRESP"]),
          bus_bytes_(data_.bytes()),
          ar_(context_, name, "AR", wiring.signals, bus_bytes_),
          r_(context_, name, "R", wiring.signals),
          acceptor_(context_, ar_),
          stalls_(context_) {}

    void tick() override {
        Burst* burst = cruising_;
        if (!burst || !r_.ready.high() || !ar_.is_at_rest() || !context_.measuring) return edge();
        context_.progress();
        traffic_->bytes += bus_bytes_;
        const int beat = ++burst->beats_done;
        if (beat + 1 == burst->beats) cruising_ = nullptr, last_.set_bit(true);
        const uint8_t* word = burst->inside + beat * bus_bytes_;
        __builtin_prefetch(word + kPrefetchBytes);
        copy_word(data_.data(), word, bus_bytes_);
        traffic_->count(Traffic::kData, bursts_.size());
    }

    BT_NOINLINE void edge() {
        cruising_ = nullptr;
        bool offered = r_.valid.high(), taken = r_.fires();
        if (context_.measuring) {
            bool waiting = ar_.valid.high() || !bursts_.empty();
            traffic_->count(taken     ? Traffic::kData
                            : offered ? Traffic::kDevice
                            : waiting ? Traffic::kMemory
                                      : Traffic::kIdle,
                            bursts_.size());
            traffic_->throttled += !offered && !bursts_.empty() && bursts_.front().answered;
        }
        if (offered) observe_beat(taken);
        if (ar_.check()) accept(ar_.take());
        if (!drives_ || !context_.fault_kind.empty()) return;
        acceptor_.drive(bursts_.size() < context_.timing.max_outstanding);
        if (!offered || taken) present_beat(offered);
        if (may_cruise()) cruising_ = &bursts_.front();
        // Only an edge on which nothing happened leaves the port as the next such edge would.
        if (taken || ar_.valid.high()) return;
        if (offered) sleep(ar_.valid, r_.ready, acceptor_.changes_ready());
        else if (bursts_.empty()) sleep(ar_.valid, ar_.valid, acceptor_.changes_ready());
    }

    void clear() override {
        cruising_ = nullptr;
        bursts_.clear();
        ar_.clear();
        if (drives_) ar_.ready.set(0), r_.valid.set(0);
    }
    void check_in_reset() override { ar_.check_in_reset(); }

    void on_first_call() override {
        cruising_ = nullptr, beats_requested_ = 0;
        stalls_.restart();
        if (drives_) acceptor_.restart();
    }

    void on_new_batch() override { cruising_ = nullptr, bursts_.forget_buffers(); }
    void on_present(u64 call) override {
        if (bursts_.empty()) count_for(call);
    }

    void check_at_done(u64 call) override {
        // While a later call is in flight, a request that waits may be that call's.
        bool is_newest = call + 1 == context_.calls_begun;
        if (bursts_.has_call(call) || (is_newest && ar_.valid.high())) {
            context_.violate("outstanding", name, "the call ended with " + state());
        }
    }

    std::string state() const override {
        if (!beats_requested_ && !ar_.valid.high()) return "";
        return format("%" PRIu64 " of %" PRIu64 " requested read beats taken", beats_moved(),
                      beats_requested_) +
               (r_.valid.high() && !r_.ready.high()
                    ? "; R is blocked, since the device holds RREADY low"
                : ar_.valid.high() ? "; a request waits on AR"
                                   : "");
    }

  private:
    // Whether the beat on offer is neither the first nor the last of a plain burst.
    BT_INLINE bool may_cruise() const {
        if (!context_.timing.allows_cruising() || !r_.valid.high() || bursts_.empty()) return false;
        const Burst& burst = bursts_.front();
        bool is_plain = burst.inside && !burst.fails && burst.id == id_.get();
        bool is_midway = burst.answered && burst.beats_done + 1 < burst.beats;
        return is_midway && is_plain && !acceptor_.changes_ready();
    }

    void drive_ready() override { acceptor_.drive(bursts_.size() < context_.timing.max_outstanding); }
    void count_sleep(u64 cycles) override {
        traffic_->count_many(cycles, r_.valid.high() ? Traffic::kDevice : Traffic::kIdle,
                             bursts_.size());
    }

    BT_NOINLINE void accept(Burst burst) {
        // A beat may reach past a buffer that ends inside it, but must hold some of the buffer.
        const Buffer* buffer = burst.buffer;
        u64 first = burst.lowest(), last = first + burst.span() - burst.beat_bytes;
        bool early = buffer && first + burst.beat_bytes <= buffer->address;
        if (!buffer || early || last >= buffer->address + buffer->size) {
            context_.out_of_bounds(name,
                                   ar_.describe(burst) + " reads " +
                                       describe_stray(context_, buffer, early ? first : last));
        }
        const Timing& timing = context_.timing;
        burst.due = context_.cycle +
                    context_.random.between(timing.read_latency_low, timing.read_latency_high);
        beats_requested_ += burst.beats;
        bursts_.push(burst);
        count_for(burst.call);
        traffic_->add_burst(burst.beats);
        count_for(bursts_.front().call);
    }

    BT_INLINE void observe_beat(bool taken) {
        Burst* burst = bursts_.oldest_with_id(id_.get());
        if (!burst) return;
        if (!burst->answered) traffic_->add_latency(context_.cycle - burst->since);
        burst->answered = true;
        if (!taken) return;
        context_.progress();
        traffic_->bytes += burst->beat_bytes;
        if (++burst->beats_done < burst->beats) return;
        traffic_->errors += response_.get() >= kSlaveError;
        bursts_.erase(burst);
        if (!bursts_.empty()) count_for(bursts_.front().call);
    }

    BT_INLINE void present_beat(bool had_data) {
        Burst* burst = next_response(context_, bursts_);
        if (!burst || stalls_.now() || next_beat_ > context_.cycle + 1) {
            r_.valid.set_bit(false);
            if (had_data) withdraw();
            return;
        }
        r_.valid.set_bit(true);
        next_beat_ = context_.charge(bus_bytes_, context_.cycle + 1);
        id_.set(burst->id);
        last_.set_bit(burst->beats_done + 1 == burst->beats);
        response_.set(burst->fails ? kSlaveError : kOkay);
        if (burst->fails || !burst->inside) return present_bytes(*burst);
        copy_word(data_.data(), burst->inside + burst->beats_done * bus_bytes_, bus_bytes_);
    }

    // A device that samples without RVALID must not find the last word still there.
    BT_NOINLINE void withdraw() {
        for (Signal* signal : {&data_, &last_, &id_, &response_}) context_.random.scramble(*signal);
    }

    // Only the lanes that the beat asks for are real, as far as a buffer holds their bytes.
    BT_NOINLINE void present_bytes(const Burst& burst) {
        if (burst.fails || !burst.buffer) return context_.random.scramble(data_);
        const Buffer& buffer = *burst.buffer;
        u64 address = burst.beat_address(burst.beats_done);
        int first = address & (bus_bytes_ - 1), end = (first | (burst.beat_bytes - 1)) + 1;
        u64 offset = address - first - buffer.address;
        bool is_inside = offset < buffer.size && offset + bus_bytes_ <= buffer.size;
        if (is_inside && end - first == bus_bytes_) return data_.set_bytes(buffer.bytes + offset);
        (is_inside ? context_.side_random : context_.random).scramble(data_);
        for (int i = first; i < std::min(end, bus_bytes_); ++i) {
            if (offset + i < buffer.size) data_.data()[i] = buffer.bytes[offset + i];
        }
    }

    Signal data_, last_, id_, response_;
    int bus_bytes_;
    AddressChannel ar_;
    Channel r_;
    Acceptor acceptor_;
    Stalls stalls_;
    Bursts bursts_;
    Burst* cruising_ = nullptr;
    u64 beats_requested_ = 0, next_beat_ = 0;
};

}  // namespace bittrue
