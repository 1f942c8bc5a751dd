// Streams into and out of the device: AXI-Stream, and ap_fifo, ap_hs and ap_vld under its role
// names.
//
// A beat is stored as the bytes of each payload signal that the port has, in the order of
// kPayloadRoles. ports/framing.py packs and unpacks them.
#pragma once

#include "channel.h"

namespace bittrue {

constexpr const char* kPayloadRoles[] = {"TDATA", "TKEEP", "TSTRB", "TLAST",
                                         "TUSER", "TID",   "TDEST"};

class Stream : public Port {
  protected:
    Stream(const Wiring& wiring, const char* direction)
        : Port(wiring, kWithData, direction),
          channel_(context_, name, "T", wiring.signals, "KEEP"),
          keep_(wiring.signals["TKEEP"]),
          bus_bytes_(wiring.signals["TDATA"].bytes()),
          routing_(wiring.signals["TID"].present() + wiring.signals["TDEST"].present()),
          stalls_(context_) {
        for (const char* role : kPayloadRoles) {
            const Signal& signal = wiring.signals[role];
            if (signal.present()) payload_.push_back(signal);
            beat_size_ += signal.bytes();
        }
    }

    u64 kept_bytes() const {
        u64 count = keep_.present() ? 0 : bus_bytes_;
        for (int i = 0; i < keep_.bytes(); ++i) count += __builtin_popcount(keep_.data()[i]);
        return count;
    }

    Channel channel_;
    Signal keep_;
    int bus_bytes_, beat_size_ = 0;
    std::vector<Signal> payload_;
    size_t routing_;  // How many of TID and TDEST it has
    Stalls stalls_;
    u64 next_beat_ = 0;  // The first cycle in which the bandwidth cap lets a beat move
};

// Sends each call's beats straight after the previous call's, whether or not it has been started.
// Without a READY, each beat is a pulse.
class Source : public Stream {
  public:
    explicit Source(const Wiring& wiring) : Stream(wiring, "read") {}

    // `count` beats. settings[0]: how many of them must be taken by ap_done.
    void load(u64 call, const Load& load) override {
        packets_.resize(call);
        packets_.push_back({load.bytes, load.count, load.settings[0]});
        if (call == 0) turn_to(0);
        skip_sent();
    }

    void tick() override {
        bool offered = observe();
        if (offered && !channel_.ready.get(1)) return;
        if (offered) skip_sent();
        if (drives_ && !offer() && offered) withdraw(context_.random);
    }

    void clear() override {
        on_new_batch();
        if (drives_) channel_.valid.set(0);
    }
    void on_new_batch() override { packets_.assign(1, {}), call_ = 0; }
    void on_first_call() override { stalls_.restart(); }

    void check_at_done(u64 call) override {
        if (call < packets_.size() && packets_[call].sent < packets_[call].required) {
            context_.violate("outstanding", name,
                             "the call ended with " + progress(packets_[call]));
        }
    }
    bool sending(u64 call) const override {
        return call < packets_.size() && !packets_[call].is_sent();
    }

    std::string state() const override {
        // The call that is stuck is the oldest, whatever the device has taken of later calls.
        u64 call = std::min(oldest_call(), call_);
        const char* remark = !packets_[call].is_sent() ? "; blocked, since the device takes no more"
                             : channel_.ready.high()   ? "; the device is ready for more"
                                                       : "";
        u64 ahead = 0;
        for (u64 later = call + 1; later <= call_; ++later) ahead += packets_[later].sent;
        return progress(packets_[call]) +
               (ahead ? format(", and %" PRIu64 " of later calls", ahead) : "") + remark;
    }

  protected:
    struct Packet {
        const uint8_t* beats = nullptr;
        u64 count = 0, required = 0, sent = 0;

        bool is_sent() const { return sent == count; }
    };

    // Counts the cycle and the handshake. Returns whether a beat was on offer.
    BT_INLINE bool observe() {
        Packet& packet = packets_[call_];
        bool has_more = !packet.is_sent();
        bool offered = has_more && channel_.valid.high(), taken = offered && channel_.ready.get(1);
        if (context_.measuring) {
            traffic_->count(taken      ? Traffic::kData
                            : offered  ? Traffic::kDevice
                            : has_more ? Traffic::kMemory
                                       : Traffic::kIdle);
            traffic_->throttled += !offered && has_more;
            if (taken) traffic_->bytes += kept_bytes();
        }
        if (taken) ++packet.sent, context_.progress();
        return offered;
    }

    // Raises VALID with the next beat, unless there is none or this cycle is a stall.
    BT_INLINE bool offer() {
        const Packet& packet = packets_[call_];
        if (packet.is_sent() || stalls_.now() || next_beat_ > context_.cycle + 1) return false;
        if (channel_.ready.present()) next_beat_ = context_.charge(bus_bytes_, context_.cycle + 1);
        return show(packet), true;
    }
    BT_INLINE void show(const Packet& packet) {
        channel_.valid.set(1);
        const uint8_t* field = packet.beats + packet.sent * beat_size_;
        for (Signal& signal : payload_) signal.set_bytes(field), field += signal.bytes();
    }

    void withdraw(Random& random) {
        channel_.valid.set(0);
        // TID and TDEST come last, and leave the stalls of a seed as they are.
        for (size_t i = 0; i < payload_.size(); ++i) {
            (i + routing_ < payload_.size() ? random : context_.side_random).scramble(payload_[i]);
        }
    }

    void turn_to(u64 call) { count_for(call_ = call); }

    std::vector<Packet> packets_{1};  // By call
    u64 call_ = 0;                    // The call whose beats are being sent

  private:
    BT_INLINE void skip_sent() {
        while (packets_[call_].is_sent() && call_ + 1 < packets_.size()) turn_to(call_ + 1);
    }

    u64 oldest_call() const {
        u64 call = 0;
        while (call < context_.calls.size() && context_.calls[call].ended != kNever) ++call;
        return call;
    }

    static std::string progress(const Packet& packet) {
        return format("%" PRIu64 " of %" PRIu64 " input beats taken", packet.sent, packet.count);
    }
};

// An ap_vld input of a device with ap_start: one value, which stays valid until ap_ready.
class HeldSource final : public Source {
  public:
    using Source::Source;

    // settings[1]: it stays valid after ap_ready too.
    void load(u64 call, const Load& load) override {
        packets_.resize(call);
        packets_.push_back({load.bytes, load.count});
        is_stable_ = load.settings[1];
        if (call == 0) withdraw(context_.random);
    }
    void on_present(u64 call) override {
        if (call == 0) return;  // `load` follows, once the registers have been written.
        turn_to(call);
        if (is_stable_) show(packets_[call]);
        else if (!offer()) withdraw(context_.side_random);
    }
    void on_release() override {
        if (is_stable_) return;
        packets_[call_].sent = packets_[call_].count;
        withdraw(context_.side_random);
    }
    void tick() override { observe(), offer(); }

  private:
    bool is_stable_ = false;
};

// Records the device's beats, and which call each belongs to.
class Sink : public Stream {
  public:
    // Only AXI-Stream is held to the AXI rules: the vendor's `write` and `vld` may follow READY.
    explicit Sink(const Wiring& wiring, bool axi = false)
        : Stream(wiring, "write"),
          axi_(axi),
          strobes_(wiring.signals["TSTRB"]),
          last_(wiring.signals["TLAST"]),
          acceptor_(context_, channel_) {}

    // Mirrors `Ending` in ports/stream.py: what ends a call's share of the stream.
    enum Ending { kCount, kCountThenPause, kDone, kDoneAndLast };

    // `count` bytes are waited for. settings[0]: more bytes than this are a fault, unless READY
    // pauses there. settings[1]: an `Ending`. settings[2]: a beat counts in full, whatever its
    // TKEEP.
    void load(u64 call, const Load& load) override {
        if (call == 0) beats_.clear(), offer_cycles_.clear(), turn_to(0), is_in_packet_ = false;
        shares_.resize(call), beat_counts_.resize(call);
        shares_.push_back({load.count, load.settings[0], 0, load.settings[2] != 0}),
            beat_counts_.push_back(0);
        ending_ = Ending(load.settings[1]);
    }
    // 0: the beats. 1: how many each call has. 2: the cycle in which each was first offered, unless
    // they were shared out by count.
    Bytes collect(u64 record) const override {
        return record == 0 ? Bytes::of(beats_)
                           : Bytes::of(record == 1 ? beat_counts_ : offer_cycles_);
    }

    void tick() override {
        bool offered = channel_.valid.high();
        // An idle HLS pipeline may leave ap_vld high, so without a READY only a call's cycles
        // count.
        bool counts = context_.may_access && context_.cycle >= context_.first_result_cycle;
        bool taken = axi_ ? channel_.check() : offered && channel_.ready.get(counts);
        if (offered && !was_waiting_) on_offer();
        was_waiting_ = offered && !taken && channel_.ready.present();
        if (context_.measuring) {
            traffic_->count(taken              ? Traffic::kData
                            : offered          ? Traffic::kMemory
                            : streaming(call_) ? Traffic::kDevice
                                               : Traffic::kIdle);
            traffic_->throttled += offered && !taken;
            if (taken) traffic_->bytes += kept_bytes();
        }
        if (taken) record();
        if (!drives_) return;
        if (taken && channel_.ready.present()) next_beat_ = context_.charge(bus_bytes_, context_.cycle);
        const bool room = has_room() && next_beat_ <= context_.cycle + 1;
        if (axi_) acceptor_.drive(room);
        // A real FIFO becomes full only through a write.
        else if (taken || !channel_.ready.high()) channel_.ready.set(room && !stalls_.now());
    }

    void clear() override {
        shares_.assign(1, {}), beat_counts_.assign(1, 0), beats_.clear(), offer_cycles_.clear();
        call_ = 0, ending_ = kCountThenPause, was_waiting_ = false;
        channel_.clear();
        if (drives_) channel_.ready.set(0);
    }
    void check_in_reset() override {
        if (axi_) channel_.check_in_reset();
    }
    // Until the next `load`, a beat counts against the limit of the call that came last.
    void on_new_batch() override {
        shares_.erase(shares_.begin(), shares_.end() - 1);
        beat_counts_.erase(beat_counts_.begin(), beat_counts_.end() - 1);
        call_ = 0;
    }
    void on_first_call() override {
        stalls_.restart();
        if (drives_ && axi_) acceptor_.restart();
    }
    bool streaming(u64 call) const override {
        return call < shares_.size() && shares_[call].seen_bytes < shares_[call].due_bytes;
    }
    // A beat that waits for our READY is not the device falling silent.
    bool unsettled() const override {
        return channel_.valid.high() && channel_.ready.present() && has_room();
    }

    std::string state() const override {
        u64 call = call_;
        while (!streaming(call) && call + 1 < std::min(shares_.size(), context_.calls_begun))
            ++call;
        const Share& share = shares_[call];
        u64 seen = beat_counts_[call], wanted = (share.due_bytes + bus_bytes_ - 1) / bus_bytes_;
        if (!share.due_bytes) return seen ? format("%" PRIu64 " output beats seen", seen) : "";
        std::string text =
            format("%" PRIu64 " output beats expected, %" PRIu64 " seen", wanted, seen);
        if (!streaming(call)) return text;
        if (seen >= wanted) {
            return text + format("; TKEEP marked only %" PRIu64 " of %" PRIu64
                                 " bytes, so a DMA would never fill its buffer",
                                 share.seen_bytes, share.due_bytes);
        }
        if (seen && last_.present() && !is_in_packet_) {
            return text + "; the last of them had TLAST, so the device has ended its packet early";
        }
        if (!seen || context_.has_unsent_input) return text + "; the device offers no more";
        return text + "; all input was taken, so the device waits for more of it, or holds its "
                      "last results in a pipeline that does not flush";
    }

  private:
    struct Share {
        u64 due_bytes = 0, limit_bytes = 0, seen_bytes = 0;
        bool counts_beats = false;
    };

    void turn_to(u64 call) { count_for(call_ = call); }
    bool has_room() const {
        const Share& share = shares_.back();
        return ending_ != kCountThenPause || share.seen_bytes < share.limit_bytes;
    }

    // Decides which call a new beat belongs to.
    BT_INLINE void on_offer() {
        offered_in_ = context_.cycle;
        while (call_ + 1 < shares_.size() && is_share_complete()) turn_to(call_ + 1);
    }
    bool is_share_complete() const {
        if (call_ + 1 >= context_.calls_begun && !context_.runs_freely) return false;
        // A beat with no bytes may still bring the TLAST of a packet that has all of its own.
        if (ending_ < kDone) {
            return !streaming(call_) &&
                   (kept_bytes() || shares_[call_].counts_beats || !is_in_packet_);
        }
        return context_.calls[call_].done < context_.cycle &&
               !(ending_ == kDoneAndLast && is_in_packet_);
    }

    void record() {
        for (int i = 0; keep_.present() && i < strobes_.bytes(); ++i) {
            if (strobes_.data()[i] & ~keep_.data()[i]) {
                channel_.violate("strobes", "STRB is high for a byte whose TKEEP is low");
            }
        }
        context_.check_output(name, call_);
        // Neither beats with no bytes nor a stuck ap_vld may hold off the watchdog.
        if (kept_bytes() && (channel_.ready.present() || streaming(call_))) context_.progress();
        Share& share = shares_[call_];
        share.seen_bytes += share.counts_beats ? bus_bytes_ : kept_bytes();
        ++beat_counts_[call_];
        is_in_packet_ = !last_.high();
        if (ending_ >= kDone) offer_cycles_.push_back(offered_in_);
        for (Signal& signal : payload_) {
            beats_.insert(beats_.end(), signal.data(), signal.data() + signal.bytes());
        }
        if (share.seen_bytes > share.limit_bytes && ending_ != kCountThenPause) {
            context_.out_of_bounds(
                name, format("output beat %" PRIu64 " goes past the %" PRIu64 " bytes expected",
                             beat_counts_[call_], share.limit_bytes));
        }
    }

    bool axi_;
    Signal strobes_, last_;
    Acceptor acceptor_;
    std::vector<Share> shares_{1};  // By call
    std::vector<u64> beat_counts_ = {0}, offer_cycles_;
    std::vector<uint8_t> beats_;
    Ending ending_ = kCountThenPause;
    u64 call_ = 0, offered_in_ = 0;
    bool was_waiting_ = false, is_in_packet_ = false;
};

struct AxiSink final : Sink {
    explicit AxiSink(const Wiring& wiring) : Sink(wiring, true) {}
};

BT_PORT_MODEL("source", Source);
BT_PORT_MODEL("held_source", HeldSource);
BT_PORT_MODEL("sink", Sink);
BT_PORT_MODEL("axi_sink", AxiSink);

}  // namespace bittrue
