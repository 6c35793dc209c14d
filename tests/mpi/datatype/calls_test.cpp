#include <array>
#include <climits>
#include <cstring>
#include <vector>

#include "mpi/suite.h"

namespace {

using suite::error_class;

TEST(Datatypes, AreDecodedAsTheyWereMade) {
  MPI_Datatype inner = MPI_DATATYPE_NULL;
  MPI_Datatype outer = MPI_DATATYPE_NULL;
  OK(MPI_Type_create_hvector_c(3, 2, 40, MPI_INT, &inner));
  const int lengths[] = {2, 5};
  const MPI_Aint places[] = {8, 1000};
  const MPI_Datatype members[] = {MPI_DOUBLE, inner};
  OK(MPI_Type_create_struct(2, lengths, places, members, &outer));
  OK(MPI_Type_free(&inner));

  std::array<int, 4> envelope{};
  OK(MPI_Type_get_envelope(outer, &envelope[0], &envelope[1], &envelope[2], &envelope[3]));
  EXPECT_EQ(envelope, (std::array<int, 4>{3, 2, 2, MPI_COMBINER_STRUCT}));
  std::array<int, 3> integers{};
  std::array<MPI_Aint, 2> addresses{};
  MPI_Datatype types[2];
  EXPECT_EQ(error_class(MPI_Type_get_contents(outer, 2, 2, 2, integers.data(), addresses.data(), types)), MPI_ERR_ARG);
  OK(MPI_Type_get_contents(outer, 3, 2, 2, integers.data(), addresses.data(), types));
  EXPECT_EQ(integers, (std::array{2, 2, 5}));
  EXPECT_EQ(addresses, (std::array<MPI_Aint, 2>{8, 1000}));
  EXPECT_EQ(types[0], MPI_DOUBLE);

  inner = types[1];
  EXPECT_EQ(error_class(MPI_Type_get_envelope(inner, &envelope[0], &envelope[1], &envelope[2], &envelope[3])),
            MPI_ERR_TYPE);
  std::array<MPI_Count, 3> counts{};
  OK(MPI_Type_get_contents_c(inner, 0, 0, 3, 1, nullptr, nullptr, counts.data(), types));
  EXPECT_EQ(counts, (std::array<MPI_Count, 3>{3, 2, 40}));
  EXPECT_EQ(types[0], MPI_INT);
  OK(MPI_Type_free(&inner));
  OK(MPI_Type_free(&outer));
}

TEST(Datatypes, MayBeLargerThanAnInt) {
  MPI_Datatype huge = MPI_DATATYPE_NULL;
  MPI_Datatype too_huge = MPI_DATATYPE_NULL;
  OK(MPI_Type_vector_c(MPI_Count{1} << 40, 1, 2, MPI_DOUBLE, &huge));
  int narrow = 0;
  MPI_Count wide = 0;
  OK(MPI_Type_size(huge, &narrow));
  OK(MPI_Type_size_c(huge, &wide));
  EXPECT_EQ(narrow, MPI_UNDEFINED);
  EXPECT_EQ(wide, MPI_Count{8} << 40);
  EXPECT_EQ(error_class(MPI_Type_contiguous(INT_MAX, huge, &too_huge)), MPI_ERR_ARG);
  OK(MPI_Type_free(&huge));
}

TEST(Datatypes, RefuseBadArguments) {
  MPI_Datatype type = MPI_INT;
  EXPECT_EQ(error_class(MPI_Type_free(&type)), MPI_ERR_TYPE);
  EXPECT_EQ(error_class(MPI_Type_contiguous(-1, MPI_INT, &type)), MPI_ERR_COUNT);
  EXPECT_EQ(error_class(MPI_Type_vector(1, -1, 1, MPI_INT, &type)), MPI_ERR_ARG);
  EXPECT_EQ(error_class(MPI_Type_dup(MPI_DATATYPE_NULL, &type)), MPI_ERR_TYPE);
  const int size = 4;
  const int start = 1;
  EXPECT_EQ(error_class(MPI_Type_create_subarray(1, &size, &size, &start, MPI_ORDER_C, MPI_INT, &type)), MPI_ERR_ARG);

  OK(MPI_Type_contiguous(2, MPI_INT, &type));
  int values[2] = {};
  char packed[7];
  int position = 0;
  EXPECT_EQ(error_class(MPI_Pack(values, 1, type, packed, 7, &position, MPI_COMM_SELF)), MPI_ERR_TYPE);
  OK(MPI_Type_commit(&type));
  EXPECT_EQ(error_class(MPI_Pack(values, 1, type, packed, 7, &position, MPI_COMM_SELF)), MPI_ERR_TRUNCATE);
  EXPECT_EQ(error_class(MPI_Pack(nullptr, 1, type, packed, 7, &position, MPI_COMM_SELF)), MPI_ERR_BUFFER);
  EXPECT_EQ(position, 0);
  OK(MPI_Type_free(&type));
}

TEST(Datatypes, MayGiveAnIdleRankNothingOfAnArray) {
  const int four = 4, none = 0, beyond = 6, one = 1, block = MPI_DISTRIBUTE_BLOCK, usual = MPI_DISTRIBUTE_DFLT_DARG;
  MPI_Datatype types[2];
  OK(MPI_Type_create_subarray(1, &four, &none, &beyond, MPI_ORDER_C, MPI_INT, &types[0]));
  OK(MPI_Type_create_darray(1, 0, 1, &none, &block, &usual, &one, MPI_ORDER_C, MPI_INT, &types[1]));
  for (MPI_Datatype& type : types) {
    int size = -1;
    OK(MPI_Type_size(type, &size));
    EXPECT_EQ(size, 0);
    OK(MPI_Type_free(&type));
  }
}

TEST(Datatypes, AreFoundByTheirProperties) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Datatype again = MPI_DATATYPE_NULL;
  int size = 0;
  OK(MPI_Type_create_f90_real(7, MPI_UNDEFINED, &type));
  OK(MPI_Type_create_f90_real(7, MPI_UNDEFINED, &again));
  OK(MPI_Type_size(type, &size));
  EXPECT_EQ(type, again);
  EXPECT_EQ(size, 8);
  EXPECT_EQ(error_class(MPI_Type_free(&again)), MPI_ERR_TYPE);
  EXPECT_EQ(error_class(MPI_Type_create_f90_integer(39, &type)), MPI_ERR_ARG);
  OK(MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 16, &type));
  EXPECT_EQ(type, MPI_COMPLEX16);
  OK(MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &type));
  EXPECT_EQ(type, MPI_DOUBLE_INT);
  OK(MPI_Type_get_value_index(MPI_INT, MPI_DOUBLE, &type));
  EXPECT_EQ(type, MPI_DATATYPE_NULL);
}

template <class T>
void expect_external32(T value, MPI_Datatype type, const std::vector<unsigned char>& wanted) {
  MPI_Aint size = 0;
  OK(MPI_Pack_external_size("external32", 1, type, &size));
  std::vector<unsigned char> packed(size);
  MPI_Aint position = 0;
  OK(MPI_Pack_external("external32", &value, 1, type, packed.data(), size, &position));
  EXPECT_EQ(packed, wanted);
  T back{};
  position = 0;
  OK(MPI_Unpack_external("external32", packed.data(), size, &position, &back, 1, type));
  EXPECT_EQ(back, value);
}

TEST(Datatypes, HaveTheStandardSizesInExternal32) {
  expect_external32(-2L, MPI_LONG, {0xff, 0xff, 0xff, 0xfe});
  expect_external32(0xfffffffeUL, MPI_UNSIGNED_LONG, {0xff, 0xff, 0xff, 0xfe});
  expect_external32(L'\x9234', MPI_WCHAR, {0x92, 0x34});
  expect_external32(-1.5L, MPI_LONG_DOUBLE, {0xbf, 0xff, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0});
  expect_external32(std::array{1.0F, 2.0F}, MPI_C_COMPLEX, {0x3f, 0x80, 0, 0, 0x40, 0, 0, 0});
}

}  // namespace
