// The host's side of an AXI-Lite register port.
#pragma once

#include "channel.h"

namespace bittrue {

// Mirrors `ACCESS` in ports/axi_lite.py, which describes the fields.
struct Access {
    uint32_t is_write, address, value, until_high, until_low, always_high;
    u64 reads, cycle;
};

class AxiLite final : public Port {
  public:
    explicit AxiLite(const Wiring& wiring)
        : Port(wiring),
          signals_(wiring.signals),
          aw_(context_, name, "AW", signals_),
          w_(context_, name, "W", signals_),
          b_(context_, name, "B", signals_),
          ar_(context_, name, "AR", signals_),
          r_(context_, name, "R", signals_),
          read_address_(signals_["ARADDR"]),
          read_data_(signals_["RDATA"]),
          read_response_(signals_["RRESP"]),
          b_acceptor_(context_, b_, false),
          r_acceptor_(context_, r_, false),
          stalls_(context_, false) {}

    // Makes `count` accesses in turn, at once. They need not belong to a call.
    void load(u64, const Load& load) override {
        next_ = reinterpret_cast<Access*>(load.bytes);
        end_ = next_ + load.count;
        is_cruising_ = false;
    }

    void tick() override {
        if (!is_cruising_ || b_.valid.high()) return edge();
        if (!r_.valid.high()) {
            if (!ar_.fires()) return;
            ++reads_;
            ar_.valid.set_bit(false), read_address_.set(context_.random.next());
            return;
        }
        Access& poll = *next_;
        const uint32_t value = read_data_.get();
        bool is_over = (value & poll.until_high) | (~value & poll.until_low);
        if (is_over || !reads_ || ar_.valid.high() || read_response_.get() != kLiteOkay) return edge();
        --reads_, last_answer_ = context_.cycle;
        poll.value = value, poll.always_high &= value, ++poll.reads;
        read_address_.set(poll.address), ar_.valid.set_bit(true);
    }

    BT_NOINLINE void edge() {
        // For nearly all of a call the host only polls, and that is half of this port.
        bool writes = aw_.valid.high() | w_.valid.high() | b_.valid.high() | addresses_ | words_;
        if (writes) step_with_writes();
        else step_with<false>();
        is_cruising_ = !writes && may_cruise();
    }

    void clear() override {
        next_ = end_ = nullptr;
        is_cruising_ = active_ = aw_due_ = w_due_ = ar_due_ = false;
        addresses_ = words_ = reads_ = 0;
        b_.clear();
        r_.clear();
        if (!drives_) return;
        for (Signal input : {aw_.valid, w_.valid, ar_.valid, b_.ready, r_.ready}) input.set(0);
    }
    void check_in_reset() override { b_.check_in_reset(), r_.check_in_reset(); }

    void on_first_call() override {
        is_cruising_ = false;
        stalls_.restart();
        if (drives_) b_acceptor_.restart(), r_acceptor_.restart();
    }
    bool awaited() const override { return next_ != end_; }

    std::string state() const override {
        // While the host polls, one of these is high for a few cycles at a time.
        if (context_.cycle - last_answer_ < 64) return "";
        const char* missing = aw_.valid.high()   ? "AWREADY"
                              : w_.valid.high()  ? "WREADY"
                              : ar_.valid.high() ? "ARREADY"
                              : addresses_       ? "BVALID"
                              : reads_           ? "RVALID"
                                                 : nullptr;
        return missing ? format("a register access is blocked, since %s stays low", missing) : "";
    }

  private:
    // Whether the host polls, and takes each answer at once.
    BT_INLINE bool may_cruise() const {
        if (!context_.timing.allows_cruising() || !active_ || next_->is_write || ar_due_) return false;
        bool is_steady = !b_acceptor_.changes_ready() && !r_acceptor_.changes_ready();
        bool is_open = r_.ready.high() && !r_.is_stalled() && !aw_.valid.high() && !w_.valid.high();
        return (next_->until_high | next_->until_low) && is_steady && is_open;
    }

    BT_NOINLINE void step_with_writes() { step_with<true>(); }

    template <bool kWrites>
    BT_INLINE void step_with() {
        bool aw = kWrites && aw_.fires(), w = kWrites && w_.fires(), ar = ar_.fires();
        if (kWrites && b_.valid.high() && !(addresses_ && words_)) {
            b_.violate("unasked-response", "VALID came before both a write's address and data");
        }
        if (r_.valid.high() && !reads_) r_.violate("unasked-response", "VALID came with no read");
        bool written = kWrites && b_.check(), read = r_.check();
        if (written) check_response(b_, signals_["BRESP"]);
        if (read) check_response(r_, read_response_);
        addresses_ += aw - written;
        words_ += w - written;
        reads_ += ar - read;
        if (!drives_) return;

        // A device that reads these after their handshake must not find them still there.
        if (aw) aw_.valid.set(0), context_.random.scramble(signals_["AWADDR"]);
        if (w) w_.valid.set(0), context_.random.scramble(signals_["WDATA"]);
        if (ar) ar_.valid.set_bit(false), read_address_.set(context_.random.next());
        if (active_ && (written || read)) complete();
        if (!active_ && next_ != end_) {
            active_ = true;
            aw_due_ = w_due_ = next_->is_write;
            ar_due_ = !next_->is_write;
        }
        if (aw_due_ | w_due_) offer_write();
        if (ar_due_ && !stalls_.now()) {
            read_address_.set(next_->address);
            ar_.valid.set_bit(true);
            ar_due_ = false;
        }
        b_acceptor_.drive();
        r_acceptor_.drive();
    }

    BT_INLINE void check_response(Channel& channel, const Signal& response) {
        last_answer_ = context_.cycle;
        if (response.get() != kLiteOkay) refuse(channel, response);
    }
    BT_COLD static void refuse(Channel& channel, const Signal& response) {
        const char* names[] = {"OKAY", "EXOKAY", "SLVERR", "DECERR"};
        channel.violate("register-error", format("RESP is %s", names[response.get() & 3]));
    }

    BT_INLINE void complete() {
        active_ = false;
        Access& access = *next_;
        if (!access.is_write) {
            uint32_t value = access.value = read_data_.get();
            access.always_high &= value;
            ++access.reads;
            bool polls = access.until_high | access.until_low;
            if (polls && !(value & access.until_high) && !(~value & access.until_low)) return;
        }
        access.cycle = context_.cycle;
        ++next_;
        context_.goal_may_be_reached = true;
        context_.progress();
    }

    // A write's address and data are offered independently, so either may come first.
    BT_NOINLINE void offer_write() {
        if (aw_due_ && !stalls_.now()) {
            signals_["AWADDR"].set(next_->address);
            aw_.valid.set(1);
            aw_due_ = false;
        }
        if (w_due_ && !stalls_.now()) {
            signals_["WDATA"].set(next_->value);
            signals_["WSTRB"].set(0xf);
            w_.valid.set(1);
            w_due_ = false;
        }
    }

    static constexpr u64 kLiteOkay = 0;

    Signals signals_;
    Channel aw_, w_, b_, ar_, r_;
    Signal read_address_, read_data_, read_response_;
    Acceptor b_acceptor_, r_acceptor_;
    Stalls stalls_;
    Access *next_ = nullptr, *end_ = nullptr;
    bool is_cruising_ = false;
    bool active_ = false, aw_due_ = false, w_due_ = false, ar_due_ = false;
    int addresses_ = 0, words_ = 0, reads_ = 0;  // Accepted by the device and not yet answered
    u64 last_answer_ = 0;
};

BT_PORT_MODEL("axi_lite", AxiLite);

}  // namespace bittrue
