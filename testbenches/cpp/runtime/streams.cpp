// The queues behind hls::stream, and the coroutines behind hls::task.
#include <ucontext.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>

#include "runtime.h"

namespace bittrue {
namespace {

constexpr size_t kTaskStackBytes = 64 << 20;
constexpr size_t kMaxQueueBytes = size_t(1) << 31;

struct Task {
    void (*pass)(void*);
    void* context;
    ucontext_t state;
};

std::deque<Task>& tasks() {
    static std::deque<Task> all;
    return all;
}
Task* running;
ucontext_t scheduler;
uint64_t transfers;

void yield() { swapcontext(&running->state, &scheduler); }

void loop() {
    for (;; yield()) running->pass(running->context);
}

}  // namespace

bool run_tasks() {
    const uint64_t at_start = transfers;
    for (uint64_t before = transfers - 1; before != transfers;) {
        before = transfers;
        for (size_t i = 0; i < tasks().size(); i++) {
            running = &tasks()[i];
            swapcontext(&scheduler, &running->state);
        }
        running = nullptr;
    }
    return transfers != at_start;
}

std::string content(const Queue& queue, size_t most_values) {
    const size_t size = queue.value_bytes, count = std::min(queue.end - queue.first, most_values);
    return std::string(queue.values + queue.first * size, count * size);
}

void append(Queue& queue, const std::string& values) {
    for (size_t at = 0; at < values.size(); at += queue.value_bytes) {
        memcpy(bittrue_push(&queue), &values[at], queue.value_bytes);
    }
}

}  // namespace bittrue

using namespace bittrue;

void* bittrue_push(Queue* queue) {
    const size_t size = queue->value_bytes;
    if (queue->end == queue->capacity) {
        const size_t count = queue->end - queue->first;
        if (count * size > kMaxQueueBytes) fault("endless");
        queue->capacity = 2 * count + 16;
        char* values = static_cast<char*>(calloc(queue->capacity, size));
        if (count) memcpy(values, queue->values + queue->first * size, count * size);
        free(queue->values);
        queue->values = values;
        queue->first = 0;
        queue->end = count;
    }
    transfers++;
    return queue->values + size * queue->end++;
}

void* bittrue_pop(Queue* queue) {
    while (queue->first == queue->end) {
        if (running) {
            yield();
        } else if (!run_tasks()) {
            on_empty_read(queue);
            return nullptr;
        }
    }
    transfers++;
    return queue->values + queue->value_bytes * queue->first++;
}

unsigned long bittrue_poll(Queue* queue) {
    queue->was_polled = true;
    if (queue->first == queue->end && !tasks().empty()) running ? yield() : void(run_tasks());
    return queue->end - queue->first;
}

void bittrue_release(Queue* queue) { free(queue->values); }

void bittrue_start_task(void (*pass)(void*), void* context) {
    tasks().push_back({pass, context, {}});
    ucontext_t& state = tasks().back().state;
    getcontext(&state);
    state.uc_stack = {malloc(kTaskStackBytes), 0, kTaskStackBytes};
    makecontext(&state, loop, 0);
}
