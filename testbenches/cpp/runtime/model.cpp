// The model's program. Each power-up is a new fork, so static state starts anew.
//
// Python sends "power-up", then any number of "call", then "power-down". Whenever a fork ends, for
// any reason, the first process answers "down".
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "runtime.h"

extern "C" {
void bittrue_invoke(void** slots);
__attribute__((weak)) void __asan_poison_memory_region(void*, size_t);
__attribute__((weak)) void __asan_unpoison_memory_region(void*, size_t);
}

namespace bittrue {
namespace {

// Each argument lies in the middle of its own vast range, so that no wild index reaches another.
// faults.py has the same numbers, to tell which argument an address belongs to.
constexpr uint64_t kFirstRange = 3ull << 44, kRangeBytes = 1ull << 36;
constexpr uint64_t kPageBytes = 1 << 16;
constexpr time_t kBlockedSeconds = 3;

char* place_of(size_t slot) {
    return reinterpret_cast<char*>(kFirstRange + slot * kRangeBytes + kRangeBytes / 2);
}

// The memory of one argument. It stays at one address, since a task may keep a pointer to it.
class Slot {
  public:
    explicit Slot(char* start) : start_(start) {}

    char* resized(size_t size) {
        const size_t room = (size / kPageBytes + 1) * kPageBytes;
        if (room_ && __asan_unpoison_memory_region) __asan_unpoison_memory_region(start_, room_);
        if (room != room_) {
            if (room_) munmap(start_, room_);
            const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
            if (mmap(start_, room, PROT_READ | PROT_WRITE, flags, -1, 0) != start_) {
                fault("tool", std::string("cannot map an argument: ") + strerror(errno));
            }
        }
        room_ = room;
        if (__asan_poison_memory_region) __asan_poison_memory_region(start_ + size, room - size);
        return start_;
    }

  private:
    char* start_;
    size_t room_ = 0;
};

// The vendor's cores flush subnormals.
void flush_subnormals() {
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#elif defined(__aarch64__)
    __builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | 1 << 24);
#endif
}

clock_t clock_at_check;

// A call that waits for a lock or for input takes no steps and no processor time.
void check_progress(int) {
    if (clock() - clock_at_check < CLOCKS_PER_SEC / 1000) fault("blocked");
    clock_at_check = clock();
}

// 0 lifts the limits.
void limit_seconds(uint64_t seconds) {
    const time_t period = seconds ? kBlockedSeconds : 0;
    const itimerval busy = {{}, {time_t(seconds), 0}}, idle = {{period, 0}, {period, 0}};
    clock_at_check = clock();
    signal(SIGALRM, check_progress);
    setitimer(ITIMER_VIRTUAL, &busy, nullptr);
    setitimer(ITIMER_REAL, &idle, nullptr);
}

// The request has the limits, then for each slot its number of streams and the size of their
// values, and then one string for each stream and for each other slot. The answer has those
// strings as the call left them.
void call(const Message& request) {
    static std::vector<Slot> slots;
    const Words limits = unpacked(request[1]), layout = unpacked(request[2]);
    std::vector<void*> addresses;
    std::vector<Queue*> queues;
    size_t part = 3;
    for (size_t i = 0; 2 * i < layout.size(); i++) {
        if (i == slots.size()) slots.emplace_back(place_of(i));
        const size_t streams = layout[2 * i];
        char* start = slots[i].resized(streams ? streams * sizeof(Queue) : request[part].size());
        addresses.push_back(start);
        if (!streams) {
            request[part++].copy(start, std::string::npos);
            queues.push_back(nullptr);
        }
        for (size_t k = 0; k < streams; k++) {
            Queue* queue = reinterpret_cast<Queue*>(start) + k;
            queue->value_bytes = layout[2 * i + 1];
            queue->first = queue->end = 0;
            append(*queue, request[part++]);
            queues.push_back(queue);
        }
    }

    undefined_behaviour.clear();
    steps = 0;
    step_limit = limits[0];
    limit_seconds(limits[1]);
    is_in_call = true;
    bittrue_invoke(addresses.data());
    run_tasks();
    is_in_call = false;
    limit_seconds(0);
    step_limit = UINT64_MAX;

    Message answer = {"done", "", undefined_behaviour};
    bool was_polled = false;
    for (size_t i = 0, k = 0; i < addresses.size(); i++) {
        if (!layout[2 * i]) answer.emplace_back(place_of(i), request[3 + k++].size());
        for (size_t left = layout[2 * i]; left; left--, k++) {
            answer.push_back(content(*queues[k]));
            was_polled |= queues[k]->was_polled;
        }
    }
    answer[1] = packed({steps, was_polled});
    fflush(nullptr);
    send(answer);
}

template <class Work>
void in_fork(Work work) {
    fflush(nullptr);
    const pid_t child = fork();
    if (child == 0) {
        work();
        _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    send({"down", packed({uint64_t(child < 0 ? -1 : status)})});
}

void live() {
    for (Message request; (request = receive())[0] != "power-down";) {
        // A trial leaves the state as it was.
        request[0] == "trial" ? in_fork([&] { call(request); }) : call(request);
    }
}

}  // namespace

void on_empty_read(const Queue* queue) { fault("empty", "", reinterpret_cast<uint64_t>(queue)); }

}  // namespace bittrue

using namespace bittrue;

extern "C" void bittrue_test_bench_call(void**, const char*) {}

// The user's own `main`, if a source has one, is never run.
extern "C" int __wrap_main() {
    atexit([] { is_in_call ? fault("exit") : void(); });
    flush_subnormals();
    for (;;) {
        receive();
        in_fork(live);
    }
}
