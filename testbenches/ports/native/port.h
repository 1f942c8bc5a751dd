// The base class of every port model, and the table in which the harness finds one by name.
#pragma once

#include <memory>

#include "context.h"

namespace bittrue {

class Batch;

// What a port model is made from.
struct Wiring {
    Context& context;
    Batch& batch;
    std::string name;
    bool drives;  // If not, another bus model drives the device's inputs.
    Signals& signals;
};

// What Python gives a port for one call. Each model says what the fields mean to it.
struct Load {
    uint8_t* bytes;
    u64 count;
    u64 settings[4];
};

struct Bytes {
    const void* data;
    u64 size;

    template <class T>
    static Bytes of(const std::vector<T>& values) {
        return {values.data(), values.size() * sizeof(T)};
    }
};

// One interface of the device. It always checks and counts, and it drives the device's inputs
// unless another bus model does.
class Port {
  public:
    // When in a cycle `tick` is called. A control model sees what the data ports did in that cycle.
    enum Turn { kBeforeData, kWithData, kAfterData, kNoTick };

    explicit Port(const Wiring& wiring, Turn turn = kWithData, const char* direction = nullptr)
        : name(wiring.name),
          turn(turn),
          direction(direction),
          context_(wiring.context),
          drives_(wiring.drives) {}
    virtual ~Port() = default;

    // One rising edge. Most ports wait for the device in most cycles, and then sleep.
    BT_INLINE void step() {
        if (asleep_) {
            if (*alarms_[0] | *alarms_[1]) wake();
            else return drives_ready_asleep_ ? drive_ready() : void();
        }
        tick();
    }
    // Whoever changes a port between cycles, or reads its counters, wakes it first.
    void wake() {
        if (!asleep_) return;
        asleep_ = false;
        if (context_.measuring) count_sleep(context_.cycle - asleep_since_);
    }
    // From now on, this port's cycles are counted for `call`.
    void count_for(u64 call) {
        if (direction) traffic_ = &context_.calls[call].traffic[counters_slot];
    }

    // Reads the values from before a rising edge, then sets the inputs for after it.
    virtual void tick() {}
    // Forgets all work in progress and makes the inputs idle, as a reset does.
    virtual void clear() {}
    virtual void check_in_reset() {}

    // ---- From and to Python ----

    // The calls of a batch are loaded in order.
    virtual void load(u64 call, const Load& load) {}
    // What the port has recorded in this batch. A model may have several such records.
    virtual Bytes collect(u64 record) const { return {}; }

    // ---- The life of a batch, in order ----

    // The previous batch's calls and their buffers are gone.
    virtual void on_new_batch() {}
    // The first call is about to begin, so the stall pattern starts anew.
    virtual void on_first_call() {}
    // The call's inputs are due at the pins.
    virtual void on_present(u64 call) {}
    // The device takes one sample a clock, and this one is due.
    virtual void on_sample(u64 index) {}
    // ap_ready has released the inputs. This is called for several cycles, unless a call follows.
    virtual void on_release() {}
    // Outputs without a handshake are valid now.
    virtual void on_capture() {}
    // The call has had both its ap_done and its ap_ready.
    virtual void check_at_done(u64 call) {}

    // ---- What the harness waits for ----

    // Whether the host still waits for an answer on this port.
    virtual bool awaited() const { return false; }
    // Whether the port still has input to send for the call.
    virtual bool sending(u64 call) const { return false; }
    // Whether it still has data to send or to expect for the call.
    virtual bool streaming(u64 call) const { return sending(call); }
    // Whether a silent device has yet to come to rest on this port.
    virtual bool unsettled() const { return false; }
    // What this port has seen and waits for, in words.
    virtual std::string state() const { return ""; }
    // What to try about a deadlock, if this port's state points to a cause.
    virtual std::string advice() const { return ""; }

    const std::string name;
    const Turn turn;
    // "read" or "write" if the port counts its traffic, else null.
    const char* const direction;
    u64 counters_slot = 0;

  protected:
    // Skips `tick` from the next edge on, until either signal rises. The skipped cycles go to
    // `count_sleep`. With `drives_ready`, READY is still randomised in each of them.
    void sleep(const Signal& alarm, const Signal& other, bool drives_ready) {
        alarms_[0] = alarm.data(), alarms_[1] = other.data();
        asleep_ = true, drives_ready_asleep_ = drives_ready;
        asleep_since_ = context_.cycle + 1;
    }
    virtual void drive_ready() {}
    virtual void count_sleep(u64 cycles) {}

    // The data beats of all the batch's calls.
    u64 beats_moved() const {
        u64 beats = 0;
        for (const Call& call : context_.calls) beats += call.traffic[counters_slot].beats();
        return beats;
    }

    Context& context_;
    const bool drives_;
    Traffic* traffic_ = nullptr;

  private:
    bool asleep_ = false, drives_ready_asleep_ = false;
    const uint8_t* alarms_[2] = {};
    u64 asleep_since_ = 0;
};

inline std::map<std::string, std::unique_ptr<Port> (*)(const Wiring&)>& port_models() {
    static std::remove_reference_t<decltype(port_models())> models;
    return models;
}

// Makes a model known under the name that its Python module gives as `NativePort.model`.
#define BT_PORT_MODEL(name, Model)                                                \
    inline const bool k##Model##IsKnown =                                         \
        port_models()[name] = [](const Wiring& wiring) -> std::unique_ptr<Port> { \
        return std::make_unique<Model>(wiring);                                   \
    }

}  // namespace bittrue
