// The RAM behind an ap_memory or bram argument, with one or two ports.
//
// A port reads the old word while it writes. As in the vendor's co-simulation, a read on the other
// port gets the new one. As in the vendor's RAMs, output registers move only while the port is
// enabled.
#pragma once

#include <algorithm>
#include <vector>

#include "port.h"

namespace bittrue {

class Ram final : public Port {
  public:
    explicit Ram(const Wiring& wiring) : Port(wiring) {
        Signals& signals = wiring.signals;
        for (int i = 0; signals["ce" + std::to_string(i)].present(); ++i) {
            auto role = [&](const char* stem) { return signals[stem + std::to_string(i)]; };
            sides_.push_back({role("address"), role("ce"), role("we"), role("d"), role("q")});
            word_bytes_ = std::max({word_bytes_, role("d").bytes(), role("q").bytes()});
        }
    }

    // `count` words. The RAM holds them from the call's start to the next call's.
    // settings[0]: the read latency. settings[1]: the address bits that select a byte in a word.
    void load(u64, const Load& load) override {
        loads_.push_back(load);
        address_shift_ = load.settings[1];
        for (Side& side : sides_) side.registers.resize((load.settings[0] - 1) * side.out.bytes());
    }
    void on_new_batch() override { loads_.clear(), clear(); }
    void on_present(u64 call) override {
        words_ = loads_[call].bytes, count_ = loads_[call].count, call_ = call;
    }

    void tick() override {
        for (Side& side : sides_) {
            if (side.enable.high()) read(side);
        }
        for (Side& side : sides_) {
            if (side.enable.high() && writes(side)) write(side);
        }
        if (sides_.size() == 2 && sides_[0].enable.high() && sides_[1].enable.high()) meet();
        for (Side& side : sides_) {
            if (side.enable.high() && !side.registers.empty()) delay(side);
        }
    }
    void clear() override { words_ = nullptr, count_ = 0; }

  private:
    struct Side {
        Signal address, enable, write, in, out;
        u64 last_address = 0;
        std::vector<uint8_t> registers;  // The words on their way to `out`, as a ring
        size_t oldest = 0;
    };

    u64 address_of(const Side& side) const { return side.address.get() >> address_shift_; }

    bool writes(const Side& side) const {
        const uint8_t* enables = side.write.data();
        return std::any_of(enables, enables + side.write.bytes(), [](uint8_t on) { return on; });
    }

    void delay(Side& side) {
        uint8_t* word = side.out.data();
        std::swap_ranges(word, word + side.out.bytes(), &side.registers[side.oldest]);
        side.oldest = (side.oldest + side.out.bytes()) % side.registers.size();
    }

    // HLS reads ahead of a loop's exit test, so a read past the end is legal. It gets noise.
    void read(Side& side) {
        u64 address = address_of(side);
        if (address != side.last_address) context_.progress();
        side.last_address = address;
        if (address < count_) side.out.set_bytes(words_ + address * word_bytes_);
        else context_.random.scramble(side.out);
    }

    void write(const Side& side) {
        u64 address = address_of(side);
        if (!context_.may_access) {
            return context_.violate("idle-traffic", name, "a word is written outside a call");
        }
        context_.check_output(name, call_);
        if (address >= count_) {
            return context_.out_of_bounds(
                name, format("word %" PRIu64 " is written, but the array has %" PRIu64 " words",
                             address, count_));
        }
        for (int i = 0; i < side.in.bytes(); ++i) {
            if (writes_byte(side, i)) words_[address * word_bytes_ + i] = side.in.data()[i];
        }
    }

    bool writes_byte(const Side& side, int index) const {
        return side.write.bits() > 1 ? side.write.bit(index) : side.write.high();
    }

    void meet() {
        Side &a = sides_[0], &b = sides_[1];
        u64 address = address_of(a);
        if (address != address_of(b) || address >= count_) return;
        for (int i = 0; i < word_bytes_; ++i) {
            if (!writes_byte(a, i) || !writes_byte(b, i)) continue;
            return context_.violate("ram-collision", name,
                                    format("both ports write word %" PRIu64, address));
        }
        if (writes(a) && !writes(b)) b.out.set_bytes(words_ + address * word_bytes_);
        if (writes(b) && !writes(a)) a.out.set_bytes(words_ + address * word_bytes_);
    }

    std::vector<Side> sides_;
    int word_bytes_ = 0, address_shift_ = 0;
    uint8_t* words_ = nullptr;
    u64 count_ = 0, call_ = 0;
    std::vector<Load> loads_;
};

BT_PORT_MODEL("ram", Ram);

}  // namespace bittrue
