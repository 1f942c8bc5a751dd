// The earlier value of some pins. Pins lie close together, so they are taken eight bytes at a time.
#pragma once

#include <vector>

#include "signal.h"
#include "support.h"

namespace bittrue {

class Snapshot {
  public:
    void add(const uint8_t* byte) {
        if (index_of(byte) == words_.size()) words_.push_back({word_of(byte)});
        words_[index_of(byte)].mask |= mask_of(byte);
    }

    BT_NOINLINE void take() {
        for (Word& word : words_) word.held = word.now();
    }

    BT_INLINE bool has_changed() const {
        u64 changes = 0;
        for (const Word& word : words_) changes |= word.changes();
        return changes;
    }
    bool has_changed(const uint8_t* byte) const {
        return words_[index_of(byte)].changes() & mask_of(byte);
    }

  private:
    // It is aligned, so it lies in the same page as its pins.
    struct Word {
        const uint8_t* start;
        u64 mask = 0, held = 0;

        u64 now() const {
            u64 value;
            std::memcpy(&value, start, sizeof value);
            return value;
        }
        u64 changes() const { return (now() ^ held) & mask; }
    };

    static const uint8_t* word_of(const uint8_t* byte) { return byte - uintptr_t(byte) % 8; }
    static u64 mask_of(const uint8_t* byte) { return u64{0xff} << 8 * (uintptr_t(byte) % 8); }
    size_t index_of(const uint8_t* byte) const {
        size_t index = words_.size();
        while (index && words_[index - 1].start != word_of(byte)) --index;
        return index ? index - 1 : words_.size();
    }

    std::vector<Word> words_;
};

}  // namespace bittrue
