// The hls:: functions, from the C library. For any type but float and double, the result is
// computed in double and then assigned, so its last bits may differ from the vendor's.
#pragma once

#include <cmath>
#include <cstdlib>
#include <type_traits>

#include "ap_fixed.h"
#include "hls_half.h"
#include "utils/x_hls_utils.h"

namespace bittrue {

template <class T>
using IfClass = typename std::enable_if<std::is_class<T>::value, T>::type;

}  // namespace bittrue

namespace hls {

#define BITTRUE_UNARY(name)                   \
    using ::name##f;                          \
    using std::name;                          \
    template <class T>                        \
    bittrue::IfClass<T> name(const T& x) {    \
        return T(std::name(double(x)));       \
    }                                         \
    inline half half_##name(half x) { return std::name(double(x)); }
#define BITTRUE_BINARY(name)                           \
    using ::name##f;                                   \
    using std::name;                                   \
    template <class T>                                 \
    bittrue::IfClass<T> name(const T& x, const T& y) { \
        return T(std::name(double(x), double(y)));     \
    }

// clang-format off
BITTRUE_UNARY(sin) BITTRUE_UNARY(cos) BITTRUE_UNARY(tan) BITTRUE_UNARY(asin) BITTRUE_UNARY(acos)
BITTRUE_UNARY(atan) BITTRUE_UNARY(sinh) BITTRUE_UNARY(cosh) BITTRUE_UNARY(tanh) BITTRUE_UNARY(asinh)
BITTRUE_UNARY(acosh) BITTRUE_UNARY(atanh) BITTRUE_UNARY(exp) BITTRUE_UNARY(exp2) BITTRUE_UNARY(expm1)
BITTRUE_UNARY(log) BITTRUE_UNARY(log2) BITTRUE_UNARY(log10) BITTRUE_UNARY(log1p) BITTRUE_UNARY(sqrt)
BITTRUE_UNARY(cbrt) BITTRUE_UNARY(erf) BITTRUE_UNARY(erfc) BITTRUE_UNARY(ceil) BITTRUE_UNARY(floor)
BITTRUE_UNARY(trunc) BITTRUE_UNARY(round) BITTRUE_UNARY(rint) BITTRUE_UNARY(nearbyint)
BITTRUE_UNARY(fabs)
BITTRUE_BINARY(atan2) BITTRUE_BINARY(pow) BITTRUE_BINARY(hypot) BITTRUE_BINARY(fmod)
BITTRUE_BINARY(remainder) BITTRUE_BINARY(fmax) BITTRUE_BINARY(fmin) BITTRUE_BINARY(fdim)
BITTRUE_BINARY(copysign)
using std::abs; using std::fma; using std::frexp; using std::ldexp; using std::modf;
using std::isfinite; using std::isinf; using std::isnan; using std::isnormal; using std::signbit;
using std::lrint; using std::lround; using std::llrint; using std::llround;
// clang-format on
#undef BITTRUE_UNARY
#undef BITTRUE_BINARY

template <class T>
bittrue::IfClass<T> abs(const T& x) {
    return x < 0 ? T(-x) : x;
}
template <class T>
T recip(const T& x) {
    return T(1 / double(x));
}
template <class T>
T rsqrt(const T& x) {
    return T(1 / std::sqrt(double(x)));
}
template <class T, class Result>
void sincos(const T& x, Result* sine, Result* cosine) {
    *sine = std::sin(double(x));
    *cosine = std::cos(double(x));
}
inline float recipf(float x) { return recip(x); }
inline float rsqrtf(float x) { return rsqrt(x); }
inline void sincosf(float x, float* sine, float* cosine) { sincos(x, sine, cosine); }
template <class T>
T max(const T& x, const T& y) {
    return x < y ? y : x;
}
template <class T>
T min(const T& x, const T& y) {
    return y < x ? y : x;
}

}  // namespace hls
