// The beats of an AXI-Stream.
#pragma once

#include <climits>
#include <cstddef>
#include <type_traits>

#include "ap_fixed.h"
#include "ap_int.h"

#define AXIS_ENABLE_DATA 0x01
#define AXIS_ENABLE_DEST 0x02
#define AXIS_ENABLE_ID 0x04
#define AXIS_ENABLE_KEEP 0x08
#define AXIS_ENABLE_LAST 0x10
#define AXIS_ENABLE_STRB 0x20
#define AXIS_ENABLE_USER 0x40
#define AXIS_DISABLE_ALL 0x00
#define AXIS_ENABLE_ALL 0x7f

namespace bittrue {

// A side channel that the stream lacks. Older releases let code assign to one.
struct Absent {
    Absent() = default;
    template <class T>
    Absent(const T&) {}
    operator int() const { return 0; }
};

template <std::size_t Bits, bool IsEnabled = true>
using Channel = typename std::conditional<Bits && IsEnabled, ap_uint<Bits ? Bits : 1>, Absent>::type;

template <class T, class = void>
struct Bytes : std::integral_constant<std::size_t, sizeof(T)> {};
template <class T>
struct Bytes<T, decltype(void(T::width))> : std::integral_constant<std::size_t, (T::width + 7) / 8> {};

}  // namespace bittrue

namespace hls {

template <class T, std::size_t User = 0, std::size_t Id = 0, std::size_t Dest = 0,
          unsigned Enabled = AXIS_ENABLE_KEEP | AXIS_ENABLE_LAST | AXIS_ENABLE_STRB, bool = false>
struct axis {
    T data;
    bittrue::Channel<bittrue::Bytes<T>::value, (Enabled & AXIS_ENABLE_KEEP) != 0> keep;
    bittrue::Channel<bittrue::Bytes<T>::value, (Enabled & AXIS_ENABLE_STRB) != 0> strb;
    bittrue::Channel<User> user;
    bittrue::Channel<1, (Enabled & AXIS_ENABLE_LAST) != 0> last;
    bittrue::Channel<Id> id;
    bittrue::Channel<Dest> dest;

#define BITTRUE_ACCESSORS(name)                          \
    decltype(name) get_##name() const { return name; } \
    void set_##name(const decltype(name)& value) { name = value; }
    BITTRUE_ACCESSORS(data)
    BITTRUE_ACCESSORS(keep)
    BITTRUE_ACCESSORS(strb)
    BITTRUE_ACCESSORS(user)
    BITTRUE_ACCESSORS(last)
    BITTRUE_ACCESSORS(id)
    BITTRUE_ACCESSORS(dest)
#undef BITTRUE_ACCESSORS
    void keep_all() { keep = -1; }
};

template <class T, unsigned Enabled = AXIS_ENABLE_DATA>
using axis_data = axis<T, 0, 0, 0, Enabled>;

}  // namespace hls

#define BITTRUE_BEAT(name, type, enabled)                                                     \
    template <std::size_t Bits, std::size_t User = 0, std::size_t Id = 0, std::size_t Dest = 0, \
              unsigned Enabled = AXIS_ENABLE_KEEP | AXIS_ENABLE_LAST | enabled, bool = false>  \
    using name = hls::axis<type<Bits>, User, Id, Dest, Enabled>;
BITTRUE_BEAT(ap_axis, ap_int, AXIS_ENABLE_STRB)
BITTRUE_BEAT(ap_axiu, ap_uint, AXIS_ENABLE_STRB)
BITTRUE_BEAT(qdma_axis, ap_uint, 0)
#undef BITTRUE_BEAT
