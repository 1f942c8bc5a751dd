// The arithmetic of generated devices. A number of up to 64 bits is a u64, and a longer one a Wide.
// Bits above a number's width are always clear.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using u128 = unsigned __int128;

#define BT_INLINE inline __attribute__((always_inline))

template <int N>
struct Wide {
    u64 w[N];  // Lowest first
};

BT_INLINE u64 ones_if(u64 condition) { return -u64(condition != 0); }

template <int kBits>
BT_INLINE u64 cut(u64 a) {
    return a & ~0ull >> (64 - kBits);
}
template <int kBits, int N>
BT_INLINE Wide<N> cut(Wide<N> a) {
    a.w[N - 1] = cut<kBits - 64 * (N - 1)>(a.w[N - 1]);
    return a;
}

#define BT_BITWISE(op)                                       \
    template <int N>                                         \
    inline Wide<N> operator op(Wide<N> a, const Wide<N>& b) { \
        for (int i = 0; i < N; ++i) a.w[i] = a.w[i] op b.w[i]; \
        return a;                                            \
    }
BT_BITWISE(&)
BT_BITWISE(|)
BT_BITWISE(^)

template <class T>
BT_INLINE T merged(T old, T data, T mask) {
    return old ^ ((old ^ data) & mask);
}

template <int N>
inline bool operator==(const Wide<N>& a, const Wide<N>& b) {
    u64 differences = 0;
    for (int i = 0; i < N; ++i) differences |= a.w[i] ^ b.w[i];
    return !differences;
}

template <int N>
inline bool operator<(const Wide<N>& a, const Wide<N>& b) {
    int i = N - 1;
    while (i && a.w[i] == b.w[i]) --i;
    return a.w[i] < b.w[i];
}

template <int N>
inline Wide<N> operator+(Wide<N> a, const Wide<N>& b) {
    u128 carry = 0;
    for (int i = 0; i < N; ++i) a.w[i] = carry = (carry >> 64) + a.w[i] + b.w[i];
    return a;
}

template <int N>
inline Wide<N> operator-(Wide<N> a, const Wide<N>& b) {
    u128 carry = u128(1) << 64;
    for (int i = 0; i < N; ++i) a.w[i] = carry = (carry >> 64) + a.w[i] + ~b.w[i];
    return a;
}

template <int N>
inline Wide<N> operator*(const Wide<N>& a, const Wide<N>& b) {
    Wide<N> product{};
    for (int i = 0; i < N; ++i) {
        u128 carry = 0;
        for (int j = 0; i + j < N; ++j) {
            product.w[i + j] = carry = (carry >> 64) + product.w[i + j] + u128(a.w[i]) * b.w[j];
        }
    }
    return product;
}

BT_INLINE u64 shift_left(u64 a, u64 places) { return places < 64 ? a << places : 0; }
BT_INLINE u64 shift_right(u64 a, u64 places) { return places < 64 ? a >> places : 0; }

// The words outside the number are zero.
template <int N>
BT_INLINE u128 two_words(const Wide<N>& a, u64 low) {
    return u128(low + 1 < N ? a.w[low + 1] : 0) << 64 | (low < N ? a.w[low] : 0);
}
template <int N>
Wide<N> shift_left(const Wide<N>& a, u64 places) {
    Wide<N> result;
    for (u64 i = 0; i < N; ++i) result.w[i] = two_words(a, i - places / 64 - 1) << places % 64 >> 64;
    return result;
}
template <int N>
Wide<N> shift_right(const Wide<N>& a, u64 places) {
    Wide<N> result;
    for (u64 i = 0; i < N; ++i) result.w[i] = two_words(a, i + places / 64) >> places % 64;
    return result;
}

// A division by zero gives zero, as in Verilator.
BT_INLINE u64 quotient(u64 a, u64 b) { return b ? a / b : 0; }
BT_INLINE u64 remainder_of(u64 a, u64 b) { return b ? a % b : 0; }

template <int N>
Wide<N> quotient(Wide<N> a, const Wide<N>& b) {
    Wide<N> result{};
    for (int place = b == result ? -1 : 64 * N - 1; place >= 0; --place) {
        if (shift_right(a, place) < b) continue;
        a = a - shift_left(b, place);
        result.w[place / 64] |= 1ull << place % 64;
    }
    return result;
}
template <int N>
Wide<N> remainder_of(const Wide<N>& a, const Wide<N>& b) {
    return b == Wide<N>{} ? b : a - quotient(a, b) * b;
}

BT_INLINE u64 parity(u64 a) { return __builtin_parityll(a); }
template <int N>
inline u64 parity(const Wide<N>& a) {
    u64 folded = 0;
    for (u64 word : a.w) folded ^= word;
    return parity(folded);
}

// The place of the only bit that is set; all ones unless there is just one.
BT_INLINE u64 hot_bit(u64 a) { return a && !(a & (a - 1)) ? __builtin_ctzll(a) : ~0ull; }
template <int N>
BT_INLINE u64 hot_bit(const Wide<N>& a) {
    u64 busy_words = 0, word = 0, first = 0;
    for (int i = 0; i < N; ++i) {
        if (a.w[i]) ++busy_words, word = a.w[i], first = 64 * i;
    }
    return busy_words == 1 && hot_bit(word) < 64 ? first + hot_bit(word) : ~0ull;
}
