// The write half of an AXI4 memory port.
#pragma once

#include <deque>

#include "late_writes.h"

namespace bittrue {

class AxiWrite final : public Port {
  public:
    explicit AxiWrite(const Wiring& wiring)
        : Port(wiring, kWithData, "write"),
          data_(wiring.signals["WDATA"]),
          strobes_(wiring.signals["WSTRB"]),
          last_(wiring.signals["WLAST"]),
          id_(wiring.signals["BID"]),
          response_(wiring.signals["BRESP"]),
          bus_bytes_(data_.bytes()),
          all_lanes_(lanes_below(bus_bytes_)),
          aw_(context_, name, "AW", wiring.signals, bus_bytes_),
          w_(context_, name, "W", wiring.signals, "STRB"),
          b_(context_, name, "B", wiring.signals),
          aw_acceptor_(context_, aw_),
          w_acceptor_(context_, w_),
          stalls_(context_) {}

    void tick() override {
        Burst* burst = cruising_;
        if (!burst || !w_.valid.high() || last_.high() || !aw_.is_at_rest()) return edge();
        bool is_full = strobes_.get(u64(all_lanes_)) == u64(all_lanes_);
        if (!is_full || !context_.measuring || !context_.may_access) return edge();
        context_.progress();
        traffic_->bytes += bus_bytes_;
        const int beat = burst->beats_done++;
        if (beat + 2 == burst->beats) cruising_ = nullptr;
        uint8_t* word = burst->inside + beat * bus_bytes_;
        __builtin_prefetch(word + kPrefetchBytes, 1);
        copy_word(word, data_.data(), bus_bytes_);
        traffic_->count(Traffic::kData, outstanding_);
    }

    BT_NOINLINE void edge() {
        cruising_ = nullptr;
        bool offered = b_.valid.high(), taken = b_.fires();
        if (context_.measuring) {
            traffic_->count(bin(), outstanding_);
            traffic_->throttled += w_.valid.high() && !w_.ready.high();
        }
        if (offered) observe_response(taken);
        if (aw_.check()) accept(aw_.take());
        if (w_.check()) receive_beat();
        if (!drives_ || !context_.fault_kind.empty()) return;
        drive_ready();
        if (!late_.empty()) late_.land_due(context_.cycle);
        if (!offered || taken) present_response();
        if (may_cruise()) cruising_ = &filling_.front();
        if (offered || !answering_.empty() || aw_.valid.high() || w_.valid.high()) return;
        if (next_beat_ > context_.cycle + 1) return;
        sleep(aw_.valid, w_.valid, aw_acceptor_.changes_ready() || w_acceptor_.changes_ready());
    }

    void clear() override {
        cruising_ = nullptr;
        filling_.clear();
        answering_.clear();
        early_.clear();
        late_.clear();
        outstanding_ = 0;
        ran_ahead_ = false;
        aw_.clear();
        w_.clear();
        if (drives_) aw_.ready.set(0), w_.ready.set(0), b_.valid.set(0);
    }
    void check_in_reset() override { aw_.check_in_reset(), w_.check_in_reset(); }

    void on_first_call() override {
        cruising_ = nullptr, beats_announced_ = 0;
        stalls_.restart();
        if (drives_) aw_acceptor_.restart(), w_acceptor_.restart();
    }

    // settings[0]: the port's adapter needs its address taken before its data. settings[1]: it also
    // waits for AWREADY before it raises WVALID.
    void load(u64, const Load& load) override {
        needs_address_first_ = load.settings[0], waits_for_address_ = load.settings[1];
    }
    void on_new_batch() override {
        cruising_ = nullptr;
        filling_.forget_buffers(), answering_.forget_buffers(), late_.clear();
    }
    void on_present(u64 call) override {
        if (!outstanding_) count_for(call);
    }

    void check_at_done(u64 call) override {
        // While a later call is in flight, what has no address yet may be that call's.
        bool is_newest = call + 1 == context_.calls_begun;
        bool is_owed = filling_.has_call(call) || answering_.has_call(call);
        if (is_newest ? bin() != Traffic::kIdle : is_owed) {
            context_.violate("outstanding", name, "the call ended with " + state());
        }
    }

    std::string state() const override {
        if (!beats_announced_ && bin() == Traffic::kIdle) return "";
        const char* cause = "";
        if (b_.valid.high() && !b_.ready.high())
            cause = "; B is blocked, since the device holds BREADY low";
        else if (!filling_.empty() && !w_.valid.high())
            cause = "; W is blocked, since the device holds WVALID low";
        else if (!early_.empty()) cause = "; AW is blocked, since data came with no address";
        else if (!answering_.empty()) cause = "; a write response is still due on B";
        else if (aw_.valid.high() || w_.valid.high()) cause = "; a request waits on AW or W";
        return format("%" PRIu64 " of %" PRIu64 " announced write beats sent%s", beats_moved(),
                      beats_announced_, cause);
    }
    std::string advice() const override {
        bool lacks_address = filling_.empty() && (w_.valid.high() || !early_.empty());
        if (!ran_ahead_ || !lacks_address || aw_.valid.high()) return "";
        return "The memory took write data before its address, as AXI allows, and " + name +
               " then held back an address. Vivado HLS 2019.2's m_axi adapter does that." +
               (drives_ ? " If your interconnect never takes data first, state address_first=True."
                        : "");
    }

  private:
    static constexpr int kMaxBusBytes = 128;
    static constexpr size_t kMaxEarlyBeats = 256;
    using Lanes = unsigned __int128;

    struct Beat {
        Lanes strobes;
        bool last;
        uint8_t data[kMaxBusBytes];
    };

    static Lanes lanes_below(int lane) {
        return lane >= kMaxBusBytes ? ~Lanes{0} : (Lanes{1} << lane) - 1;
    }

    // Whether only W can move, and its next beat is not the last of a plain burst.
    BT_INLINE bool may_cruise() const {
        if (!context_.timing.allows_cruising() || !answering_.empty() || filling_.empty()) return false;
        const Burst& burst = filling_.front();
        bool is_plain = burst.inside && !burst.fails && bus_bytes_ <= 64 && late_.empty();
        bool is_open = w_.ready.high() && !b_.valid.high() && !w_.is_stalled();
        bool is_steady = !aw_acceptor_.changes_ready() && !w_acceptor_.changes_ready();
        return burst.beats_done + 1 < burst.beats && is_plain && is_open && is_steady;
    }

    BT_INLINE void drive_ready() override {
        bool both = aw_.valid.high() && w_.valid.high();
        aw_acceptor_.drive(outstanding_ < context_.timing.max_outstanding,
                           both || waits_for_address_);
        bool delays_address = context_.stalls || context_.timing.ready_waits_for_valid;
        bool room = context_.timing.address_first || (needs_address_first_ && delays_address)
                        ? !filling_.empty()
                        : early_.empty() || early_.size() < kMaxEarlyBeats;
        w_acceptor_.drive(room && next_beat_ <= context_.cycle + 1, both || waits_for_address_);
    }
    void count_sleep(u64 cycles) override {
        bool owed = !filling_.empty() || !early_.empty();
        traffic_->count_many(cycles, owed ? Traffic::kDevice : Traffic::kIdle, outstanding_);
    }

    Traffic::Bin bin() const {
        if (w_.valid.high()) return w_.ready.high() ? Traffic::kData : Traffic::kMemory;
        bool owed = !filling_.empty() || (!early_.empty() && !aw_.valid.high());
        if (owed || (b_.valid.high() && !b_.ready.high())) return Traffic::kDevice;
        return aw_.valid.high() || !answering_.empty() ? Traffic::kMemory : Traffic::kIdle;
    }

    BT_NOINLINE void accept(const Burst& burst) {
        if (!context_.fault_kind.empty()) return;
        if (burst.buffer) burst.buffer->before_writing();
        beats_announced_ += burst.beats;
        context_.check_output(name, burst.call);
        filling_.push(burst);
        count_for(burst.call);
        traffic_->add_burst(burst.beats);
        count_for(filling_.front().call);
        ++outstanding_;
        ran_ahead_ |= !early_.empty();
        for (; !early_.empty() && !filling_.empty(); early_.pop_front()) {
            store(early_.front().strobes, early_.front().last, early_.front().data);
        }
    }

    BT_INLINE void receive_beat() {
        next_beat_ = context_.charge(bus_bytes_, context_.cycle);
        context_.progress();
        if (!context_.may_access)
            context_.violate("idle-traffic", name, "write data came outside a call");
        Lanes strobes = strobes_.get();
        if (!strobes_.present()) strobes = all_lanes_;
        else if (bus_bytes_ > 64) std::memcpy(&strobes, strobes_.data(), sizeof strobes);
        if (filling_.empty()) return keep_early(strobes);
        // Most beats fill the bus, in the middle of a burst and of their buffer.
        Burst& burst = filling_.front();
        bool plain = strobes == all_lanes_ && burst.beats_done + 1 < burst.beats && !last_.high();
        if (!plain || !burst.inside) return store(strobes, last_.high(), data_.data());
        if (drives_ && !burst.fails) {
            put(burst.inside + burst.beats_done * bus_bytes_, data_.data(), bus_bytes_);
        }
        ++burst.beats_done;
        traffic_->bytes += bus_bytes_;
    }

    BT_NOINLINE void keep_early(Lanes strobes) {
        early_.push_back({strobes, last_.high(), {}});
        std::memcpy(early_.back().data, data_.data(), bus_bytes_);
    }

    BT_NOINLINE void store(Lanes strobes, bool last, const uint8_t* data) {
        Burst& burst = filling_.front();
        u64 address = burst.beat_address(burst.beats_done++);
        bool final = burst.beats_done == burst.beats;
        if (last_.present() && last != final) {
            context_.violate(
                "wlast", name,
                format("WLAST is %s on beat %d of the ", last ? "high" : "low", burst.beats_done) +
                    aw_.describe(burst));
        }
        int first = address & (bus_bytes_ - 1), end = (first | (burst.beat_bytes - 1)) + 1;
        if (strobes & ~(lanes_below(end) & ~lanes_below(first))) {
            context_.violate("strobes", name,
                             format("WSTRB enables bytes outside lanes %d to %d on beat %d of the ",
                                    first, end - 1, burst.beats_done) +
                                 aw_.describe(burst));
        }
        write_word(burst, address - first, strobes, data);
        if (!final) return;
        const Timing& timing = context_.timing;
        burst.since = context_.cycle;
        burst.due = context_.cycle +
                    context_.random.between(timing.write_latency_low, timing.write_latency_high);
        if (context_.timing.reorder) late_.close(burst, landing_cycle(burst));
        answering_.push(burst);
        filling_.erase(&burst);
        if (!filling_.empty()) count_for(filling_.front().call);
    }

    BT_INLINE void put(uint8_t* to, const uint8_t* from, int bytes) {
        if (context_.timing.reorder) late_.add(to, from, bytes);
        else copy_word(to, from, bytes);
    }
    // Half of all writes stay out of sight until their response, however late that comes.
    u64 landing_cycle(const Burst& burst) {
        Random& random = context_.side_random;
        return random.next() & 1 ? kNever : random.between(context_.cycle, burst.due);
    }

    // Everything but the buffers is a guard zone, checked byte by byte as it is written.
    void write_word(const Burst& burst, u64 word, Lanes strobes, const uint8_t* data) {
        Buffer* buffer = burst.buffer;
        bool commits = drives_ && !burst.fails;
        u64 offset = buffer ? word - buffer->address : 0, size = buffer ? buffer->size : 0;
        if (strobes == all_lanes_ && offset < size && offset + bus_bytes_ <= size) {
            traffic_->bytes += bus_bytes_;
            if (commits) put(buffer->bytes + offset, data, bus_bytes_);
            return;
        }
        for (int i = 0; i < bus_bytes_; ++i) {
            if (!(strobes >> i & 1)) continue;
            if (offset + i >= size) {
                return context_.out_of_bounds(name, aw_.describe(burst) + " writes " +
                                                        describe_stray(context_, buffer, word + i));
            }
            ++traffic_->bytes;
            if (commits) put(buffer->bytes + offset + i, data + i, 1);
        }
    }

    BT_NOINLINE void observe_response(bool taken) {
        Burst* burst = answering_.oldest_with_id(id_.get());
        if (!burst) return;
        if (!burst->answered) traffic_->add_latency(context_.cycle - burst->since);
        burst->answered = true;
        if (!taken) return;
        context_.progress();
        traffic_->errors += response_.get() >= kSlaveError;
        answering_.erase(burst);
        --outstanding_;
    }

    void present_response() {
        Burst* burst = next_response(context_, answering_);
        b_.valid.set_bit(burst && !stalls_.now());
        if (!burst) return;
        if (b_.valid.high() && !late_.empty()) late_.land(*burst);
        id_.set(burst->id);
        response_.set(burst->fails ? kSlaveError : kOkay);
    }

    Signal data_, strobes_, last_, id_, response_;
    int bus_bytes_;
    Lanes all_lanes_;
    AddressChannel aw_;
    Channel w_, b_;
    Acceptor aw_acceptor_, w_acceptor_;
    Stalls stalls_;
    Bursts filling_;          // Bursts that wait for data
    Bursts answering_;        // Bursts that wait for their response
    std::deque<Beat> early_;  // Data that came before its address
    LateWrites late_;
    Burst* cruising_ = nullptr;
    bool needs_address_first_ = false, waits_for_address_ = false;
    u64 beats_announced_ = 0, outstanding_ = 0, next_beat_ = 0;
    bool ran_ahead_ = false;  // An address has followed its data since the last reset.
};

}  // namespace bittrue
