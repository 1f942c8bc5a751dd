// AXI4 bursts: their addresses, and the rules of the AR and AW channels.
#pragma once

#include <cstdlib>

#include "channel.h"

namespace bittrue {

enum BurstType { kFixed, kIncr, kWrap };
enum Response { kOkay = 0, kSlaveError = 2 };

// The processor's own prefetching stops at the end of each page.
constexpr int kPrefetchBytes = 1024;

struct Burst {
    u64 id, address;
    int beats, beat_bytes, type;
    Buffer* buffer = nullptr;
    // Where its bytes are, if it is whole words of the bus, one after another, inside `buffer`.
    uint8_t* inside = nullptr;
    u64 call = 0;    // The call that owns `buffer`
    u64 serial = 0;  // Counts the bursts of its channel
    int beats_done = 0;
    u64 since = 0;  // When the wait for its response began
    u64 due = 0;    // The first cycle in which the memory may present the response
    bool fails = false, answered = false;

    u64 aligned() const { return address & ~u64(beat_bytes - 1); }
    u64 span() const { return u64(beat_bytes) * (type == kFixed ? 1 : beats); }
    u64 lowest() const { return type == kWrap ? address & ~(span() - 1) : aligned(); }

    u64 beat_address(int beat) const {
        if (beat == 0 || type == kFixed) return address;
        u64 next = aligned() + u64(beat) * beat_bytes;
        return type == kWrap ? lowest() + (next & (span() - 1)) : next;
    }
};

// A queue, oldest first. A deque's size and iterators cost more than all the rest of a beat.
class Bursts {
  public:
    bool empty() const { return !size_; }
    size_t size() const { return size_; }
    Burst& front() const { return *front_; }
    Burst* oldest_with_id(u64 id) const {
        for (Burst* burst = front_; burst != front_ + size_; ++burst) {
            if (burst->id == id) return burst;
        }
        return nullptr;
    }

    bool has_call(u64 call) const {
        return std::any_of(front_, front_ + size_,
                           [&](Burst& burst) { return burst.call == call; });
    }
    // A free-running device may leave a burst open when its buffer is taken away.
    void forget_buffers() {
        for (Burst* burst = front_; burst != front_ + size_; ++burst) {
            burst->buffer = nullptr, burst->inside = nullptr, burst->call = 0;
        }
    }

    void push(const Burst& burst) {
        if (front_ + size_ == store_.get() + capacity_) make_room();
        new (front_ + size_++) Burst(burst);
    }
    void erase(Burst* burst) {
        if (burst != front_) std::move_backward(front_, burst, burst + 1);
        ++front_, --size_;
    }
    void clear() { size_ = 0; }

  private:
    // A device may ask for all of a long array at once. `realloc` then seldom needs to copy.
    BT_COLD void make_room() {
        if (size_ && front_ != store_.get()) std::memmove(store_.get(), front_, size_ * sizeof(Burst));
        if (2 * size_ >= capacity_) {
            capacity_ = std::max<size_t>(2 * capacity_, 64);
            store_.reset(static_cast<Burst*>(std::realloc(store_.release(), capacity_ * sizeof(Burst))));
            if (!store_) throw std::bad_alloc();
        }
        front_ = store_.get();
    }

    Burst* front_ = nullptr;
    size_t size_ = 0, capacity_ = 0;
    std::unique_ptr<Burst, void (*)(void*)> store_{nullptr, std::free};
};

// The buffer closest to `address` that `port` can reach, if any.
inline Buffer* nearest_buffer(Context& context, const std::string& port, u64 address) {
    Buffer* best = nullptr;
    u64 least = 0;
    for (Buffer* buffer : context.mapped) {
        if (!buffer->port.empty() && buffer->port != port) continue;
        u64 offset = address - buffer->address;
        u64 beyond = offset < buffer->size ? 0 : offset - buffer->size + 1;
        u64 distance = address < buffer->address ? -offset : beyond;
        if (!best || distance < least) best = buffer, least = distance;
    }
    return best;
}

BT_COLD inline std::string describe_stray(const Context& context, const Buffer* buffer,
                                          u64 address) {
    for (const Call& call : context.calls) {
        for (const Buffer& old : call.buffers) {
            if (call.ended == kNever || &old == buffer || address - old.address >= old.size)
                continue;
            return "`" + old.name + "` of an earlier call, which is done";
        }
    }
    if (!buffer) return "outside any buffer";
    bool before = address < buffer->address;
    return format("%s `%s` (%" PRIu64 " bytes at 0x%" PRIx64 "), at offset %" PRId64,
                  before ? "before the start of" : "past the end of", buffer->name.c_str(),
                  buffer->size, buffer->address, int64_t(address - buffer->address));
}

// The response that the memory presents next: the oldest, or with `reorder` any that is due and the
// oldest of its ID.
BT_INLINE inline Burst* next_response(Context& context, Bursts& bursts) {
    if (bursts.empty()) return nullptr;
    Burst* chosen = &bursts.front();
    if (context.timing.reorder) {
        chosen = bursts.oldest_with_id(chosen[context.random.between(0, bursts.size() - 1)].id);
    }
    return chosen->due <= context.cycle + 1 ? chosen : nullptr;
}

class AddressChannel : public Channel {
  public:
    AddressChannel(Context& context, const std::string& port, const std::string& prefix,
                   Signals& signals, int bus_bytes)
        : Channel(context, port, prefix, signals),
          context_(context),
          port_(port),
          verb_(prefix == "AR" ? "read" : "write"),
          bus_bytes_(bus_bytes),
          address_(signals[prefix + "ADDR"]),
          length_(signals[prefix + "LEN"]),
          size_(signals[prefix + "SIZE"]),
          type_(signals[prefix + "BURST"]),
          lock_(signals[prefix + "LOCK"]),
          cache_(signals[prefix + "CACHE"]) {
        // A device that cannot see the response's ID relies on order.
        if (signals[prefix == "AR" ? "RID" : "BID"].present()) id_ = signals[prefix + "ID"];
    }

    // The burst on the channel, which has been checked.
    BT_NOINLINE Burst take() {
        Burst burst{id_.get(), address_.get(), int(length_.get() & 0xff) + 1,
                    size_.present() ? 1 << (size_.get() & 7) : bus_bytes_, int(type_.get(kIncr))};
        burst.buffer = nearest_buffer(context_, port_, burst.address);
        burst.call = burst.buffer ? burst.buffer->call : 0;
        burst.inside = plain_bytes(burst);
        burst.since = context_.cycle, burst.serial = ++bursts_;
        burst.fails = context_.random.chance(context_.timing.error_probability);
        check_shape(burst);
        check_attributes(burst);
        context_.progress();
        return burst;
    }

    BT_COLD std::string describe(const Burst& burst) const {
        return format("%s burst at 0x%04" PRIx64 " (%d beats)", verb_, burst.address, burst.beats);
    }

  private:
    uint8_t* plain_bytes(const Burst& burst) const {
        bool plain = burst.type == kIncr && burst.beat_bytes == bus_bytes_;
        if (!plain || burst.address != burst.aligned() || !burst.buffer) return nullptr;
        u64 offset = burst.address - burst.buffer->address, size = burst.buffer->size;
        return offset < size && offset + burst.span() <= size ? burst.buffer->bytes + offset
                                                              : nullptr;
    }

    BT_COLD void refuse(const char* rule, const Burst& burst, const std::string& why) {
        context_.violate(rule, port_, describe(burst) + " " + why);
    }

    void check_shape(const Burst& burst) {
        int beats = burst.beats;
        if (!context_.may_access) refuse("idle-traffic", burst, "came outside a call");
        if (burst.type > kWrap) refuse("burst-type", burst, "has the reserved burst type 3");
        if (burst.beat_bytes > bus_bytes_) {
            refuse("burst-size", burst,
                   format("has %d-byte beats on a %d-byte bus", burst.beat_bytes, bus_bytes_));
        }
        if (burst.type == kFixed && beats > 16) {
            refuse("burst-length", burst, "is FIXED, which allows 16 beats at most");
        }
        if (burst.type == kWrap && (beats < 2 || beats > 16 || beats & (beats - 1))) {
            refuse("burst-length", burst, "is WRAP, which needs 2, 4, 8 or 16 beats");
        }
        if (burst.type == kWrap && burst.address != burst.aligned()) {
            refuse("wrap-aligned", burst, "is WRAP, which must be aligned to its beat size");
        }
        if (burst.type == kIncr && burst.aligned() % 4096 + burst.span() > 4096) {
            refuse("4kb", burst, "crosses a 4 KB boundary");
        }
    }

    void check_attributes(const Burst& burst) {
        if (lock_.get() > 1) refuse("lock", burst, "is a locked access, which AXI4 does not have");
        if (lock_.get() == 1) {
            u64 bytes = u64(burst.beats) * burst.beat_bytes;
            if (burst.beats > 16 || bytes > 128 || bytes & (bytes - 1) || burst.address % bytes) {
                refuse("lock", burst,
                       "is exclusive, but not an aligned power of two of at most "
                       "128 bytes and 16 beats");
            }
        }
        if (!(cache_.get() & 2) && cache_.get() & 12) {
            refuse("cache", burst, "allocates in a cache but is not modifiable");
        }
    }

    Context& context_;
    std::string port_;
    const char* verb_;
    int bus_bytes_;
    u64 bursts_ = 0;
    Signal id_, address_, length_, size_, type_, lock_, cache_;
};

}  // namespace bittrue
