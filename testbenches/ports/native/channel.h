// One VALID/READY channel: the rules that all channels share, and the stalls put on them.
#pragma once

#include <vector>

#include "port.h"
#include "snapshot.h"

namespace bittrue {

class Channel {
  public:
    // `prefix` selects the roles, as "AR" does ARVALID and ARADDR. Where `qualifier` is given, each
    // of its bits tells whether a byte of DATA counts.
    Channel(Context& context, const std::string& port, const std::string& prefix, Signals& signals,
            const char* qualifier = "")
        : valid(signals[prefix + "VALID"]),
          ready(signals[prefix + "READY"]),
          context_(context),
          port_(port),
          prefix_(prefix),
          qualifier_(signals[prefix + qualifier]) {
        for (const auto& [role, signal] : signals) {
            bool handshake = role == prefix + "VALID" || role == prefix + "READY";
            if (role.rfind(prefix, 0) != 0 || handshake || !signal.present()) continue;
            payload_.emplace_back(role, signal);
            for (int i = 0; i < signal.bytes(); ++i) held_.add(signal.data() + i);
        }
    }

    bool fires() const { return valid.high() && ready.high(); }
    bool is_stalled() const { return stalled_; }
    // Whether `check` would find no handshake, no fault and nothing to remember.
    BT_INLINE bool is_at_rest() const {
        if (!stalled_) return !valid.high();
        return valid.high() && !ready.high() && !held_.has_changed();
    }

    // For a channel that the device drives: checks that VALID and the payload hold until READY.
    // Returns whether there is a handshake in this cycle.
    BT_INLINE bool check() {
        if (!valid.high()) {
            if (stalled_) withdrawn();
            return false;
        }
        if (stalled_) {
            if (held_.has_changed()) blame_payload();
        } else if (!ready.high()) {
            held_.take();
        }
        stalled_ = !ready.high();
        return !stalled_;
    }

    void check_in_reset() {
        if (valid.high()) violate("valid-in-reset", "VALID is high in reset");
    }
    void clear() { stalled_ = false; }
    BT_COLD void violate(const char* rule, std::string_view what) {
        context_.violate(rule, port_, prefix_ + std::string(what));
    }

    Signal valid, ready;

  private:
    BT_COLD void withdrawn() { violate("valid-held", "VALID fell before " + prefix_ + "READY"); }

    BT_NOINLINE void blame_payload() {
        for (const auto& [role, signal] : payload_) {
            bool qualified = qualifier_.present() && role == prefix_ + "DATA";
            for (int i = 0; i < signal.bytes(); ++i) {
                if (!held_.has_changed(signal.data() + i)) continue;
                if (qualified && !qualifier_.bit(i)) continue;
                context_.violate("payload-held", port_,
                                 role + " changed while waiting for " + prefix_ + "READY");
            }
        }
    }

    Context& context_;
    std::string port_, prefix_;
    Signal qualifier_;
    std::vector<std::pair<std::string, Signal>> payload_;
    Snapshot held_;
    bool stalled_ = false;
};

// Stalls in phases of varying density. Some phases open with a solid pause, which fills FIFOs.
class Stalls {
  public:
    explicit Stalls(Context& context, bool pauses = true) : context_(context), pauses_(pauses) {}

    void restart() { phase_left_ = pause_left_ = 0; }

    BT_INLINE bool now() {
        if (!context_.stalls) return false;
        if (pause_left_) return pause_left_--;
        if (phase_left_-- == 0) begin_phase();
        return context_.random.within(odds_);
    }

  private:
    BT_NOINLINE void begin_phase() {
        const Timing& timing = context_.timing;
        Random& random = context_.random;
        phase_left_ = random.between(8, 128);
        odds_ = Random::odds(std::min(0.95, 2 * timing.stall_probability * random.fraction()));
        if (pauses_ && random.chance(timing.stall_probability)) {
            pause_left_ = random.between(0, timing.longest_stall_cycles);
        }
    }

    Context& context_;
    bool pauses_;
    u64 phase_left_ = 0, pause_left_ = 0, odds_ = 0;
};

// Drives the READY of a channel from the device. AXI lets READY wait for VALID but not the other
// way round, so the first transfer of a call may be made to show its VALID first.
class Acceptor {
  public:
    Acceptor(Context& context, Channel& channel, bool pauses = true)
        : context_(context), channel_(channel), stalls_(context, pauses) {}

    void restart() {
        stalls_.restart();
        withholding_ = context_.timing.ready_waits_for_valid;
        if (withholding_) channel_.ready.set(0);
    }

    // READY stays low without `room`, and while withheld until VALID and `also` are both seen.
    BT_INLINE void drive(bool room = true, bool also = true) {
        bool willing = !withholding_ || ends_withholding(also);
        channel_.ready.set_bit(room && willing && !stalls_.now());
    }
    // Whether READY may move even though VALID does not.
    bool changes_ready() const { return withholding_ || context_.stalls; }

  private:
    BT_INLINE bool ends_withholding(bool also) {
        bool valid = channel_.valid.high();
        if (valid && context_.probing && !seen_) waited();
        if (valid && also && !context_.probing) withholding_ = false;
        seen_ = valid;
        return !withholding_ || context_.probing;
    }
    BT_COLD void waited() {
        if (!context_.fault_kind.empty()) return;
        channel_.violate("valid-waits", "VALID waited for a READY, which may deadlock");
        context_.fault += context_.advice;
    }

    Context& context_;
    Channel& channel_;
    Stalls stalls_;
    bool withholding_ = false, seen_ = false;
};

}  // namespace bittrue
