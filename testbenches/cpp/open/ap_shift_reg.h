// A shift register. Address 0 holds the newest value.
#pragma once

#include <cassert>

template <class T, unsigned Depth = 32>
class ap_shift_reg {
  public:
    ap_shift_reg() {}
    ap_shift_reg(const char*) {}

    T read(unsigned address = Depth - 1) const {
        assert(address < Depth);
        return values_[address];
    }
    // Returns what `address` held before the shift.
    T shift(T value, unsigned address = Depth - 1, bool enable = true) {
        T before = read(address);
        if (enable) {
            for (unsigned i = Depth - 1; i > 0; i--) values_[i] = values_[i - 1];
            values_[0] = value;
        }
        return before;
    }

  private:
    T values_[Depth];
};
