// Runs the HLS headers on values from stdin. test_fixed_headers.py writes the list of cases.
//
// An input line is a case number and its operands. A value travels as its bits, most significant
// first, and a result as `family,width,integer bits,signed,bits`.

#include <ap_fixed.h>
#include <ap_int.h>

#include <cstdio>
#include <cstdlib>

static const char* word() {
  static char text[8192];
  return std::scanf("%8191s", text) == 1 ? text : nullptr;
}

template <class T>
T take() {
  const char* bits = word();
  T x;
  x.V = 0;
  for (int i = 0; i < T::width; i++) x.V.set_bit(i, bits[T::width - 1 - i] == '1');
  return x;
}

template <>
double take<double>() {
  return std::strtod(word(), nullptr);
}

template <>
float take<float>() {
  return take<double>();
}

template <class T>
T take_native() {
  return static_cast<T>(std::strtoull(word(), nullptr, 2));
}

template <int W, bool S>
void put_bits(const char* family, int integer_bits, const ap_private<W, S>& bits) {
  std::printf("%s,%d,%d,%d,", family, W, integer_bits, S);
  for (int i = W - 1; i >= 0; i--) std::putchar('0' + bits.get_bit(i));
  std::putchar(' ');
}

template <int W, int I, bool S, ap_q_mode Q, ap_o_mode O, int N>
void put(const ap_fixed_base<W, I, S, Q, O, N>& x) {
  put_bits("fixed", I, x.V);
}

template <int W, bool S>
void put(const ap_int_base<W, S>& x) {
  put_bits("int", W, x.V);
}

template <class From, class To>
void assign() {
  To y = take<From>();
  put(y);
}

template <class A, class B>
void put_arithmetic(const A& a, const B& b, bool divide) {
  put(a + b);
  put(a - b);
  put(a * b);
  std::printf("%d%d%d%d%d%d ", a == b, a != b, a < b, a <= b, a > b, a >= b);
  if (divide) put(a / b);
}

template <class A, class B>
void binary() {
  const A a = take<A>();
  const B b = take<B>();
  put_arithmetic(a, b, !!b);
}

template <class A, class Native>
void native_right() {
  const A a = take<A>();
  const Native b = take_native<Native>();
  put_arithmetic(a, b, b != 0);
}

template <class Native, class B>
void native_left() {
  const Native a = take_native<Native>();
  const B b = take<B>();
  put_arithmetic(a, b, !!b);
}

template <class A>
void unary() {
  const A a = take<A>();
  const int count = take_native<int>();
  put(-a);
  put(a << count);
  put(a >> count);
  std::printf("%a", a.to_double());
}

static void mode_numbers() {
  const int modes[] = {
      AP_RND, AP_RND_ZERO, AP_RND_MIN_INF, AP_RND_INF, AP_RND_CONV, AP_TRN, AP_TRN_ZERO,
      AP_SAT, AP_SAT_ZERO, AP_SAT_SYM,     AP_WRAP,    AP_WRAP_SM,
  };
  for (int mode : modes) std::printf("%d ", mode);
}

static int serve(void (*const cases[])()) {
  while (const char* number = word()) {
    cases[std::atoi(number)]();
    std::putchar('\n');
  }
  return 0;
}
