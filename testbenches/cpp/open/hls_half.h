// IEEE 754 half precision. As in the vendor's cores, a subnormal counts as zero.
#pragma once

#include <type_traits>

class half {
  public:
    half() = default;
    template <class T, class = decltype(static_cast<double>(std::declval<T>()))>
    half(const T& value) : value_(flushed(static_cast<_Float16>(static_cast<double>(value)))) {}
    operator float() const { return flushed(value_); }

    half operator-() const { return -float(*this); }
    // A float has over twice the bits, so rounding to it first changes no result.
#define BITTRUE_OPERATOR(op)                                                    \
    template <class T, class = typename std::enable_if<std::is_same<T, half>::value>::type> \
    friend half operator op(T a, T b) {                                         \
        return float(a) op float(b);                                            \
    }                                                                           \
    template <class T>                                                          \
    half& operator op##=(const T& other) {                                      \
        return *this = *this op other;                                          \
    }
    BITTRUE_OPERATOR(+)
    BITTRUE_OPERATOR(-)
    BITTRUE_OPERATOR(*)
    BITTRUE_OPERATOR(/)
#undef BITTRUE_OPERATOR

  private:
    static _Float16 flushed(_Float16 value) {
        return __builtin_fabsf(value) < 1.0f / (1 << 14) ? __builtin_copysignf(0, value) : value;
    }

    _Float16 value_;
};
