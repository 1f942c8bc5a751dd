// hls::vector: N values that are operated on together.
#pragma once

#include <cassert>
#include <cstddef>
#include <initializer_list>

namespace hls {

template <class T, std::size_t N>
class vector {
    static constexpr std::size_t kBytes = sizeof(T) * N;
    // Its alignment is the greatest power of two that divides its size.
    alignas(kBytes & -kBytes) T data[N];

  public:
    using value_type = T;

    vector() = default;
    vector(const T& value) {
        for (T& lane : data) lane = value;
    }
    vector(std::initializer_list<T> values) {
        assert(values.size() == N);
        for (std::size_t i = 0; i < N; i++) data[i] = values.begin()[i];
    }

    static constexpr std::size_t size() { return N; }
    T& operator[](std::size_t i) { return data[i]; }
    const T& operator[](std::size_t i) const { return data[i]; }
    T* begin() { return data; }
    T* end() { return data + N; }
    const T* begin() const { return data; }
    const T* end() const { return data + N; }

#define BITTRUE_OPERATOR(op)                                             \
    vector& operator op##=(const vector& other) {                        \
        for (std::size_t i = 0; i < N; i++) data[i] op##= other[i];      \
        return *this;                                                    \
    }                                                                    \
    friend vector operator op(vector a, const vector& b) { return a op##= b; }
#define BITTRUE_REDUCE(name, op)                                  \
    T reduce_##name() const {                                     \
        T result = data[0];                                       \
        for (std::size_t i = 1; i < N; i++) result op##= data[i]; \
        return result;                                            \
    }
    // clang-format off
    BITTRUE_OPERATOR(+) BITTRUE_OPERATOR(-) BITTRUE_OPERATOR(*) BITTRUE_OPERATOR(/)
    BITTRUE_OPERATOR(%) BITTRUE_OPERATOR(&) BITTRUE_OPERATOR(|) BITTRUE_OPERATOR(^)
    BITTRUE_OPERATOR(<<) BITTRUE_OPERATOR(>>)
    BITTRUE_REDUCE(add, +) BITTRUE_REDUCE(mult, *) BITTRUE_REDUCE(and, &) BITTRUE_REDUCE(or, |)
    BITTRUE_REDUCE(xor, ^)
    // clang-format on
#undef BITTRUE_OPERATOR
#undef BITTRUE_REDUCE

    vector& operator++() { return *this += T(1); }
    vector& operator--() { return *this -= T(1); }
    friend bool operator==(const vector& a, const vector& b) {
        for (std::size_t i = 0; i < N; i++)
            if (a[i] != b[i]) return false;
        return true;
    }
    friend bool operator!=(const vector& a, const vector& b) { return !(a == b); }
};

}  // namespace hls
