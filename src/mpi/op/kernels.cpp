// The loops of the predefined operations. Each operation is written once, for numbers and vectors of numbers alike.
// Sums, products and bit operations run on unsigned types, whose bits are the same and whose overflow is defined.
#include "mpi/op/kernels.h"

#include <algorithm>
#include <initializer_list>
#include <type_traits>

#include "arch/floats.h"
#include "arch/vectors.h"
#include "mpi/op/numbers.h"

namespace belay::mpi {
namespace {

// Each makes b = a (op) b. Wide vectors may not be passed by value outside a function that is compiled for them.
#define BELAY_OPERATION(Name, expression)                        \
  struct Name {                                                  \
    template <class T>                                           \
    [[gnu::always_inline]] static void apply(const T& a, T& b) { \
      b = (expression);                                          \
    }                                                            \
  }
BELAY_OPERATION(Sum, a + b);
BELAY_OPERATION(Product, a* b);
BELAY_OPERATION(Minimum, a < b ? a : b);
BELAY_OPERATION(Maximum, a > b ? a : b);
BELAY_OPERATION(BitAnd, a bitand b);
BELAY_OPERATION(BitOr, a | b);
BELAY_OPERATION(BitXor, a ^ b);
BELAY_OPERATION(LogicalAnd, ((a != 0) & (b != 0)) ? T{} + 1 : T{});
BELAY_OPERATION(LogicalOr, ((a != 0) | (b != 0)) ? T{} + 1 : T{});
BELAY_OPERATION(LogicalXor, ((a != 0) ^ (b != 0)) ? T{} + 1 : T{});
#undef BELAY_OPERATION

template <>
inline void Product::apply(const std::uint16_t& a, std::uint16_t& b) {
  b = static_cast<std::uint16_t>(unsigned{a} * b);  // as ints they could overflow
}

struct Operands {
  const std::byte* left;
  const std::byte* right;
  std::byte* out;

  Operands(const void* left, const void* right, void* out)
      : left(static_cast<const std::byte*>(left)),
        right(static_cast<const std::byte*>(right)),
        out(static_cast<std::byte*>(out)) {}

  void skip(std::size_t bytes) { left += bytes, right += bytes, out += bytes; }
};

template <class Operation, class T>
[[gnu::always_inline]] inline void combine_numbers(Operands at, std::size_t count) {
  for (; count != 0; --count, at.skip(Number<T>::kBytes)) {
    auto value = Number<T>::load(at.right);
    Operation::apply(Number<T>::load(at.left), value);
    Number<T>::store(at.out, value);
  }
}

template <class Operation, class T, std::size_t kWidth>
[[gnu::always_inline]] inline void combine_vectors(Operands at, std::size_t count) {
  typedef T Vector __attribute__((vector_size(kWidth)));
  constexpr std::size_t kLanes = kWidth / sizeof(T);
#pragma GCC unroll 2
  for (; count >= kLanes; count -= kLanes, at.skip(kWidth)) {
    Vector left;
    Vector right;
    std::memcpy(&left, at.left, kWidth);
    std::memcpy(&right, at.right, kWidth);
    Operation::apply(left, right);
    std::memcpy(at.out, &right, kWidth);
  }
  combine_numbers<Operation, T>(at, count);
}

template <class Operation, class T>
void plain_kernel(const void* left, const void* right, void* out, std::size_t count) {
  combine_numbers<Operation, T>({left, right, out}, count);
}

template <class Operation, class T>
void narrow_kernel(const void* left, const void* right, void* out, std::size_t count) {
  combine_vectors<Operation, T, arch::kNarrowVector>({left, right, out}, count);
}

template <class Operation, class T>
[[BELAY_WIDE_VECTORS]] void wide_kernel(const void* left, const void* right, void* out, std::size_t count) {
  combine_vectors<Operation, T, arch::kWideVector>({left, right, out}, count);
}

template <Kernel kOfParts>
void twice_as_many(const void* left, const void* right, void* out, std::size_t count) {
  kOfParts(left, right, out, 2 * count);
}

// `kParts` makes it a kernel for complex numbers, whose parts are combined on their own.
template <class Operation, class T, int kParts = 1>
Kernel kernel_for(bool wide) {
  constexpr auto kAdapted = []<Kernel kKernel>() -> Kernel {
    if constexpr (kParts == 2) return twice_as_many<kKernel>;
    return kKernel;
  };
  if constexpr (std::is_arithmetic_v<T> && Number<T>::kBytes <= 8) {
    return wide ? kAdapted.template operator()<wide_kernel<Operation, T>>()
                : kAdapted.template operator()<narrow_kernel<Operation, T>>();
  } else {
    return kAdapted.template operator()<plain_kernel<Operation, T>>();
  }
}

template <class T>
void complex_product(const void* left, const void* right, void* out, std::size_t count) {
  using Part = Number<T>;
  for (Operands at(left, right, out); count != 0; --count, at.skip(2 * Part::kBytes)) {
    const auto a = Part::load(at.left);
    const auto b = Part::load(at.left + Part::kBytes);
    const auto c = Part::load(at.right);
    const auto d = Part::load(at.right + Part::kBytes);
    Part::store(at.out, a * c - b * d);
    Part::store(at.out + Part::kBytes, a * d + b * c);
  }
}

// Of equal values the one with the lesser index wins.
template <bool kGreatest, class Value, class Index, std::size_t kIndexAt, std::size_t kStep>
void location_kernel(const void* left, const void* right, void* out, std::size_t count) {
  for (Operands at(left, right, out); count != 0; --count, at.skip(kStep)) {
    const Value a = Number<Value>::load(at.left);
    const Value b = Number<Value>::load(at.right);
    const Index i = Number<Index>::load(at.left + kIndexAt);
    const Index j = Number<Index>::load(at.right + kIndexAt);
    const std::byte* winner = (kGreatest ? a > b : a < b) || (a == b && i < j) ? at.left : at.right;
    if (winner == at.out) continue;
    std::memmove(at.out, winner, sizeof(Value));
    std::memmove(at.out + kIndexAt, winner + kIndexAt, sizeof(Index));
  }
}

class KernelChooser {
 public:
  explicit KernelChooser(PredefinedKernels& tables) : tables_(tables), wide_(arch::has_wide_vectors()) {}

  // `natural` is Scalar::none where there is no unsigned type of that size.
  template <class Signed, class Unsigned>
  void integers(Scalar integer, Scalar natural, Scalar logical) {
    set(tables_.sum, {integer, natural}, kernel_for<Sum, Unsigned>(wide_));
    set(tables_.product, {integer, natural}, kernel_for<Product, Unsigned>(wide_));
    set(tables_.bit_and, {integer, natural}, kernel_for<BitAnd, Unsigned>(wide_));
    set(tables_.bit_or, {integer, natural}, kernel_for<BitOr, Unsigned>(wide_));
    set(tables_.bit_xor, {integer, natural}, kernel_for<BitXor, Unsigned>(wide_));
    set(tables_.logical_and, {integer, natural, logical}, kernel_for<LogicalAnd, Unsigned>(wide_));
    set(tables_.logical_or, {integer, natural, logical}, kernel_for<LogicalOr, Unsigned>(wide_));
    set(tables_.logical_xor, {integer, natural, logical}, kernel_for<LogicalXor, Unsigned>(wide_));
    extremes<Signed>(integer);
    extremes<Unsigned>(natural);
  }

  template <class T>
  void reals(Scalar real, Scalar complex) {
    set(tables_.sum, {real}, kernel_for<Sum, T>(wide_));
    set(tables_.product, {real}, kernel_for<Product, T>(wide_));
    set(tables_.sum, {complex}, kernel_for<Sum, T, 2>(wide_));
    set(tables_.product, {complex}, complex_product<T>);
    // Not in the standard, but MPICH takes them.
    set(tables_.logical_and, {real}, plain_kernel<LogicalAnd, T>);
    set(tables_.logical_or, {real}, plain_kernel<LogicalOr, T>);
    set(tables_.logical_xor, {real}, plain_kernel<LogicalXor, T>);
    extremes<T>(real);
  }

  template <class Value, class Index>
  void pairs(Scalar pair) {
    tables_.minimum_location[static_cast<std::size_t>(pair)] = locations<false, Value, Index>();
    tables_.maximum_location[static_cast<std::size_t>(pair)] = locations<true, Value, Index>();
  }

 private:
  static void set(KernelTable& table, std::initializer_list<Scalar> scalars, Kernel kernel) {
    for (const Scalar scalar : scalars) {
      if (scalar != Scalar::none) table[static_cast<std::size_t>(scalar)] = {kernel, kernel};
    }
  }

  template <class T>
  void extremes(Scalar scalar) {
    set(tables_.minimum, {scalar}, kernel_for<Minimum, T>(wide_));
    set(tables_.maximum, {scalar}, kernel_for<Maximum, T>(wide_));
  }

  template <bool kGreatest, class Value, class Index>
  static Kernels locations() {
    constexpr std::size_t kSlot = std::max(sizeof(Value), sizeof(Index));
    return {location_kernel<kGreatest, Value, Index, kSlot, 2 * kSlot>,
            location_kernel<kGreatest, Value, Index, sizeof(Value), sizeof(Value) + sizeof(Index)>};
  }

  PredefinedKernels& tables_;
  bool wide_;
};

}  // namespace

void choose_kernels(PredefinedKernels& tables) {
  using enum Scalar;
  KernelChooser choose(tables);
  choose.integers<std::int8_t, std::uint8_t>(int8, uint8, logical8);
  choose.integers<std::int16_t, std::uint16_t>(int16, uint16, logical16);
  choose.integers<std::int32_t, std::uint32_t>(int32, uint32, logical32);
  choose.integers<std::int64_t, std::uint64_t>(int64, uint64, logical64);
  choose.integers<__int128_t, __uint128_t>(int128, none, logical128);
  choose.reals<Half>(real16, complex16);
  choose.reals<float>(real32, complex32);
  choose.reals<double>(real64, complex64);
  choose.reals<arch::Quad>(real128, complex128);
  choose.reals<long double>(long_double, long_double_complex);
  choose.pairs<short, int>(short_int);
  choose.pairs<int, int>(int_int);
  choose.pairs<long, int>(long_int);
  choose.pairs<float, int>(float_int);
  choose.pairs<double, int>(double_int);
  choose.pairs<long double, int>(long_double_int);
  choose.pairs<float, float>(float_float);
  choose.pairs<double, double>(double_double);
}

}  // namespace belay::mpi
