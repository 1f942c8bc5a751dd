// Pins without a valid signal: ap_none, ap_stable, ap_ack and ap_return.
#pragma once

#include "channel.h"

namespace bittrue {

class InputPin final : public Port {
  public:
    explicit InputPin(const Wiring& wiring) : Port(wiring, kNoTick), pin_(wiring.signals["pin"]) {}

    // `count` values, which is more than one if the device takes a sample a clock.
    // settings[0]: the pin keeps its value after ap_ready.
    void load(u64, const Load& load) override { loads_.push_back(load); }
    void on_new_batch() override { loads_.clear(); }

    void on_present(u64 call) override { current_ = loads_[call], pin_.set_bytes(current_.bytes); }
    void on_sample(u64 index) override {
        if (current_.count == 1) return;
        if (index < current_.count) pin_.set_bytes(current_.bytes + index * pin_.bytes());
        else std::memset(pin_.data(), 0, pin_.bytes());
    }
    void on_release() override {
        if (!current_.settings[0]) context_.side_random.scramble(pin_);
    }

  private:
    Signal pin_;
    std::vector<Load> loads_;
    Load current_{};
};

// An ap_ack input has no valid. Each acknowledge takes one value, and then the next one is due.
class AcknowledgedPin final : public Port {
  public:
    explicit AcknowledgedPin(const Wiring& wiring)
        : Port(wiring), pin_(wiring.signals["pin"]), ack_(wiring.signals["ack"]) {}

    // `count` values. settings[0]: the pin keeps the last one after its acknowledge.
    void load(u64, const Load& load) override { loads_.push_back(load); }
    void on_new_batch() override { loads_.clear(), current_ = {}; }
    void on_present(u64 call) override {
        current_ = loads_[call], call_ = call, taken_ = 0;
        pin_.set_bytes(current_.bytes);
    }

    void tick() override {
        if (!ack_.high() || taken_ >= current_.count || call_ >= context_.calls_begun) return;
        context_.progress();
        if (++taken_ < current_.count) pin_.set_bytes(current_.bytes + taken_ * pin_.bytes());
        else if (!current_.settings[0]) context_.side_random.scramble(pin_);
    }
    // A call need not read a scalar at all.
    void check_at_done(u64 call) override {
        if (call != call_ || current_.count < 2 || taken_ == current_.count) return;
        context_.violate("outstanding", name,
                         format("the call ended with %" PRIu64 " of %" PRIu64 " values taken",
                                taken_, current_.count));
    }

  private:
    Signal pin_, ack_;
    std::vector<Load> loads_;
    Load current_{};
    u64 call_ = 0, taken_ = 0;
};

// The acknowledge of an ap_ack output, which a consumer may withhold.
class Acknowledge final : public Port {
  public:
    explicit Acknowledge(const Wiring& wiring)
        : Port(wiring), ack_(wiring.signals["ack"]), stalls_(context_) {}

    void on_first_call() override { stalls_.restart(); }
    void tick() override { ack_.set_bit(!stalls_.now()); }

  private:
    Signal ack_;
    Stalls stalls_;
};

class OutputPin final : public Port {
  public:
    explicit OutputPin(const Wiring& wiring) : Port(wiring, kNoTick), pin_(wiring.signals["pin"]) {}

    void on_new_batch() override { values_.clear(); }
    void on_capture() override {
        values_.insert(values_.end(), pin_.data(), pin_.data() + pin_.bytes());
    }
    // One value for each capture.
    Bytes collect(u64) const override { return Bytes::of(values_); }

  private:
    Signal pin_;
    std::vector<uint8_t> values_;
};

BT_PORT_MODEL("input_pin", InputPin);
BT_PORT_MODEL("acknowledged_pin", AcknowledgedPin);
BT_PORT_MODEL("acknowledge", Acknowledge);
BT_PORT_MODEL("output_pin", OutputPin);

}  // namespace bittrue
