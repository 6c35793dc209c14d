#include <algorithm>
#include <array>
#include <complex>
#include <cstdint>
#include <cstring>
#include <vector>

#include "mpi/suite.h"

namespace {

// At an odd address, and long enough for whole vectors and a remainder. The item after the last must stay.
template <class T, class Function>
void expect_operation(MPI_Op op, MPI_Datatype type, Function function) {
  constexpr int kCount = 77;
  T left[kCount + 1];
  T right[kCount + 1];
  for (int i = 0; i <= kCount; ++i) left[i] = static_cast<T>(i * 7 % 11 - 5), right[i] = static_cast<T>(i % 5 - 1);
  char in[sizeof left + 1];
  char inout[sizeof right + 1];
  std::memcpy(in + 1, left, sizeof left);
  std::memcpy(inout + 1, right, sizeof right);
  OK(MPI_Reduce_local(in + 1, inout + 1, kCount, type, op));
  T got[kCount + 1];
  std::memcpy(got, inout + 1, sizeof got);
  for (int i = 0; i < kCount; ++i) right[i] = static_cast<T>(function(left[i], right[i]));
  EXPECT_TRUE(std::equal(got, got + kCount + 1, right)) << "type " << type << ", operation " << op;
}

template <class T>
void expect_real_operations(MPI_Datatype type) {
  expect_operation<T>(MPI_SUM, type, [](T a, T b) { return a + b; });
  expect_operation<T>(MPI_PROD, type, [](T a, T b) { return a * b; });
  expect_operation<T>(MPI_MIN, type, [](T a, T b) { return std::min(a, b); });
  expect_operation<T>(MPI_MAX, type, [](T a, T b) { return std::max(a, b); });
  expect_operation<T>(MPI_LAND, type, [](T a, T b) { return a && b; });
  expect_operation<T>(MPI_LOR, type, [](T a, T b) { return a || b; });
  expect_operation<T>(MPI_LXOR, type, [](T a, T b) { return !a != !b; });
}

template <class T>
void expect_integer_operations(MPI_Datatype type) {
  expect_real_operations<T>(type);
  expect_operation<T>(MPI_BAND, type, [](T a, T b) { return a & b; });
  expect_operation<T>(MPI_BOR, type, [](T a, T b) { return a | b; });
  expect_operation<T>(MPI_BXOR, type, [](T a, T b) { return a ^ b; });
}

TEST(Operations, AgreeWithTheLanguage) {
  expect_integer_operations<std::int8_t>(MPI_INT8_T);
  expect_integer_operations<std::uint8_t>(MPI_UNSIGNED_CHAR);
  expect_integer_operations<short>(MPI_SHORT);
  expect_integer_operations<int>(MPI_INTEGER);
  expect_integer_operations<unsigned>(MPI_UNSIGNED);
  expect_integer_operations<long>(MPI_LONG);
  expect_integer_operations<unsigned long>(MPI_UINT64_T);
  expect_integer_operations<__int128_t>(MPI_INTEGER16);
  expect_real_operations<float>(MPI_FLOAT);
  expect_real_operations<double>(MPI_DOUBLE);
  expect_real_operations<long double>(MPI_LONG_DOUBLE);
}

TEST(Operations, WorkOnComplexNumbers) {
  using Complex = std::complex<double>;
  const std::vector<Complex> in(3, {1, 2});
  std::vector<Complex> inout(3, {3, -4});
  OK(MPI_Reduce_local(in.data(), inout.data(), 3, MPI_CXX_DOUBLE_COMPLEX, MPI_PROD));
  OK(MPI_Reduce_local(in.data(), inout.data(), 3, MPI_DOUBLE_COMPLEX, MPI_SUM));
  EXPECT_EQ(inout, std::vector<Complex>(3, {12, 4}));
}

TEST(Operations, RoundHalfPrecisionToEven) {
  // 1 + 2, two ties at 2048 + 1 and 2050 + 1, two subnormals, an overflow, -1 + 0.5, and infinity + 1.
  const std::array<std::uint16_t, 7> in{0x3c00, 0x6800, 0x6801, 0x0001, 0x7bff, 0xbc00, 0x7c00};
  std::array<std::uint16_t, 7> inout{0x4000, 0x3c00, 0x3c00, 0x03ff, 0x7bff, 0x3800, 0x3c00};
  OK(MPI_Reduce_local(in.data(), inout.data(), 7, MPI_REAL2, MPI_SUM));
  EXPECT_EQ(inout, (std::array<std::uint16_t, 7>{0x4200, 0x6800, 0x6802, 0x0400, 0x7c00, 0xb800, 0x7c00}));
}

struct Located {
  double value;
  int index;
  bool operator==(const Located&) const = default;
};

TEST(Operations, KeepTheLesserIndexOfEqualValues) {
  const std::array<Located, 3> in{{{1, 7}, {5, 2}, {5, 9}}};
  std::array<Located, 3> least{{{2, 3}, {5, 4}, {5, 4}}};
  std::array<Located, 3> greatest = least;
  MPI_Datatype triple = MPI_DATATYPE_NULL;
  OK(MPI_Type_contiguous(3, MPI_DOUBLE_INT, &triple));
  OK(MPI_Type_commit(&triple));
  OK(MPI_Reduce_local(in.data(), least.data(), 3, MPI_DOUBLE_INT, MPI_MINLOC));
  OK(MPI_Reduce_local(in.data(), greatest.data(), 1, triple, MPI_MAXLOC));
  EXPECT_TRUE((least == std::array<Located, 3>{{{1, 7}, {5, 2}, {5, 4}}}));
  EXPECT_TRUE((greatest == std::array<Located, 3>{{{2, 3}, {5, 2}, {5, 4}}}));
  OK(MPI_Type_free(&triple));
}

TEST(Operations, LeaveTheGapsOfADerivedType) {
  constexpr int kCount = 3000;
  MPI_Datatype odd = MPI_DATATYPE_NULL;
  OK(MPI_Type_vector(kCount, 1, 2, MPI_INT, &odd));
  OK(MPI_Type_commit(&odd));
  const std::vector<int> in(2 * kCount, 3);
  std::vector<int> inout(2 * kCount, 1);
  OK(MPI_Reduce_local(in.data(), inout.data(), 1, odd, MPI_SUM));
  for (int i = 0; i < 2 * kCount; ++i) ASSERT_EQ(inout[i], i % 2 == 0 ? 4 : 1);
  OK(MPI_Type_free(&odd));
}

TEST(Operations, RefuseTypesThatTheyDoNotApplyTo) {
  double in = 0;
  double inout = 0;
  for (MPI_Op op : {MPI_BAND, MPI_MAXLOC, MPI_REPLACE, MPI_NO_OP, MPI_OP_NULL}) {
    EXPECT_EQ(suite::error_class(MPI_Reduce_local(&in, &inout, 1, MPI_DOUBLE, op)), MPI_ERR_OP);
  }
}

TEST(Operations, OfTheUserMayCallMpi) {
  MPI_User_function* append = [](void* in, void* inout, int* /*count*/, MPI_Datatype* type) {
    int size = 0;
    MPI_Type_size(*type, &size);
    *static_cast<int*>(inout) += *static_cast<int*>(in) * 100 + size * 10;
  };
  MPI_Op op = MPI_OP_NULL;
  OK(MPI_Op_create(append, 0, &op));
  const int in = 1;
  int inout = 2;
  OK(MPI_Reduce_local(&in, &inout, 1, MPI_INT, op));
  EXPECT_EQ(inout, 142);
  OK(MPI_Op_free(&op));
}

}  // namespace
