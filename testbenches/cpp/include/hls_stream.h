// hls::stream, with no limit on its depth. Reading an empty one is a fault.
#pragma once

#include <bittrue/queue.h>

// Code that was written for the vendor's header may count on these.
#include <iostream>
#include <new>
#include <queue>
#include <sstream>
#include <string>

namespace hls {

template <class T, int Depth = 0>
class stream;

template <class T>
class stream<T, 0> {
  public:
    using value_type = T;

    stream() : queue_{sizeof(T), nullptr, 0, 0, 0, false} {}
    stream(const char*) : stream() {}
    stream(const std::string&) : stream() {}
    stream(const stream&) = delete;
    stream& operator=(const stream&) = delete;
    ~stream() { bittrue_release(&queue_); }

    void write(const T& value) { new (bittrue_push(&queue_)) T(value); }
    void read(T& value) { value = read(); }
    T read() {
        void* first = bittrue_pop(&queue_);
        alignas(T) static char zeros[sizeof(T)];
        return *static_cast<T*>(first ? first : zeros);
    }
    void operator<<(const T& value) { write(value); }
    void operator>>(T& value) { read(value); }

    unsigned long size() const { return bittrue_poll(&queue_); }
    unsigned long capacity() const { return ~0u; }
    bool empty() const { return size() == 0; }
    bool full() const { return size() == capacity(); }
    bool read_nb(T& value) { return !empty() && (read(value), true); }
    bool write_nb(const T& value) { return !full() && (write(value), true); }
    void set_name(const char*) {}

  private:
    mutable bittrue::Queue queue_;
};

template <class T, int Depth>
class stream : public stream<T, 0> {
  public:
    using stream<T, 0>::stream;
};

}  // namespace hls
