// hls::task. Each task runs in turn until it waits for a stream, so a run is repeatable.
#pragma once

#include <functional>
#include <type_traits>

#include "hls_stream.h"

#define hls_thread_local static

namespace hls {

class task {
  public:
    task() {}
    template <class Function, class... Arguments>
    task(Function function, Arguments&&... arguments) {
        (*this)(function, arguments...);
    }

    template <class Function, class... Arguments>
    void operator()(Function function, Arguments&&... arguments) {
        if (pass_) return;  // Each call of the top comes by here again.
        pass_ = std::bind(function, held(arguments)...);
        bittrue_start_task([](void* self) { static_cast<task*>(self)->pass_(); }, this);
    }

  private:
    // A stream is shared with the task. A number or a pointer may not outlive the call.
    template <class T>
    using Held = typename std::conditional<std::is_scalar<T>::value, T, std::reference_wrapper<T>>::type;
    template <class T>
    static Held<T> held(T& argument) {
        return Held<T>(argument);
    }

    std::function<void()> pass_;
};

}  // namespace hls
