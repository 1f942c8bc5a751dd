// Passive recorders, which a run adds when it must explain itself. observers.py describes them.
#pragma once

#include <unordered_map>

#include "port.h"

namespace bittrue {

constexpr size_t kMaxRecordBytes = 256 << 20;

// Reads the signals "0", "1" and so on.
class Observer : public Port {
  protected:
    explicit Observer(const Wiring& wiring) : Port(wiring, kBeforeData) {
        for (int i = 0; wiring.signals.count(std::to_string(i)); ++i) {
            signals_.push_back(wiring.signals[std::to_string(i)]);
        }
    }
    std::vector<Signal> signals_;
};

class TransferLog final : public Observer {
  public:
    explicit TransferLog(const Wiring& wiring)
        : Observer(wiring), valid_(wiring.signals["VALID"]), ready_(wiring.signals["READY"]) {}

    // settings[0] and settings[1]: the first cycle to record, and the last.
    void load(u64, const Load& load) override { first_ = load.settings[0], last_ = load.settings[1]; }
    void clear() override { last_reset_ = context_.cycle; }
    void tick() override {
        if (!valid_.get(1) || !ready_.get(1) || context_.cycle < first_ || context_.cycle > last_) return;
        if (log_.size() > kMaxRecordBytes) return;
        const u64 stamps[] = {context_.cycle, last_reset_};
        append(stamps, sizeof stamps);
        for (const Signal& signal : signals_) append(signal.data(), signal.bytes());
    }
    Bytes collect(u64 record) const override { return record ? Bytes{} : Bytes::of(log_); }

  private:
    void append(const void* data, size_t size) {
        const auto* bytes = static_cast<const uint8_t*>(data);
        log_.insert(log_.end(), bytes, bytes + size);
    }

    Signal valid_, ready_;
    u64 first_ = 0, last_ = kNever, last_reset_ = 0;
    std::vector<uint8_t> log_;
};

class Digest final : public Observer {
  public:
    explicit Digest(const Wiring& wiring) : Observer(wiring) {}

    void tick() override {
        for (const Signal& signal : signals_) {
            const std::string_view bytes(reinterpret_cast<char*>(signal.data()), signal.bytes());
            hash_ = (hash_ ^ std::hash<std::string_view>()(bytes)) * 0x9e3779b97f4a7c15ull + 1;
        }
        hashes_.resize(context_.cycle / kSpanCycles + 1);
        hashes_.back() = hash_;
    }
    Bytes collect(u64 record) const override { return record ? Bytes{} : Bytes::of(hashes_); }

  private:
    static constexpr u64 kSpanCycles = 256;  // As DIGEST_CYCLES in observers.py
    u64 hash_ = 0;
    std::vector<u64> hashes_;
};

class ValueCounts final : public Observer {
  public:
    explicit ValueCounts(const Wiring& wiring)
        : Observer(wiring), now_(signals_[0].data()), size_(signals_[0].bytes()) {}

    void tick() override {
        if (!context_.measuring) return;
        if (!elapsed_ || !is_now(current_)) change();
        ++cycles_[current_], ++elapsed_;
    }
    Bytes collect(u64 record) const override {
        return record == 0   ? Bytes::of(values_)
               : record == 1 ? Bytes::of(cycles_)
               : record == 2 ? Bytes::of(steps_)
                             : Bytes::of(changes_);
    }

  private:
    static constexpr size_t kMaxChanges = 1 << 20;
    struct Step {
        u64 from, to, count;
    };

    bool is_now(u64 id) const {
        const uint8_t* value = &values_[id * size_];
        for (int i = 0; i < size_; ++i) {
            if (value[i] != now_[i]) return false;
        }
        return true;
    }

    // A value has few successors, so the one that comes is nearly always found without hashing.
    void change() {
        if (!elapsed_) {
            current_ = id_of_now();
        } else {
            Step* step = nullptr;
            for (u64 index : successors_[current_]) {
                if (is_now(steps_[index].to)) step = &steps_[index];
            }
            if (!step) {
                const u64 next = id_of_now();
                successors_[current_].push_back(steps_.size());
                step = &steps_.emplace_back(Step{current_, next, 0});
            }
            ++step->count, current_ = step->to;
        }
        if (changes_.size() < kMaxChanges) changes_.push_back({elapsed_, current_});
    }

    BT_NOINLINE u64 id_of_now() {
        const auto [found, is_new] = ids_.emplace(std::string(now_, now_ + size_), ids_.size());
        if (is_new) {
            values_.insert(values_.end(), now_, now_ + size_);
            cycles_.push_back(0), successors_.emplace_back();
        }
        return found->second;
    }

    const uint8_t* now_;
    int size_;
    u64 current_ = 0, elapsed_ = 0;
    std::unordered_map<std::string, u64> ids_;
    std::vector<uint8_t> values_;
    std::vector<u64> cycles_;
    std::vector<Step> steps_;
    std::vector<std::vector<u64>> successors_;
    std::vector<std::array<u64, 2>> changes_;
};

BT_PORT_MODEL("transfer_log", TransferLog);
BT_PORT_MODEL("digest", Digest);
BT_PORT_MODEL("value_counts", ValueCounts);

}  // namespace bittrue
