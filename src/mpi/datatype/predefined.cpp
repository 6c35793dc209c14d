// The named datatypes, and the calls that find an elementary type by its properties. Fortran's kinds are gfortran's.
#include <algorithm>
#include <array>
#include <cfloat>
#include <map>
#include <tuple>

#include "mpi/api.h"
#include "mpi/core/entry.h"
#include "mpi/datatype/datatype.h"
#include "mpi/datatype/recipe.h"

namespace belay::mpi {
namespace {

struct PrimitiveRow {
  MPI_Datatype handle;
  const char* label;
  Scalar scalar;
  int bytes;
  int external_bytes = bytes;
};

struct PairRow {
  MPI_Datatype handle;
  const char* label;
  Scalar scalar;
  MPI_Datatype value;
  MPI_Datatype index;
};

static_assert(sizeof(long) == 8 && sizeof(long double) == 16 && sizeof(wchar_t) == 4);

// An extension of MPICH and Open MPI. It cannot share MPI_REAL2's handle, since programs compare the two.
constexpr std::uintptr_t kCFloat16 = 0x206;

#define BELAY_NAMED(handle) handle, #handle

auto primitive_rows() {
  using enum Scalar;
  return std::to_array<PrimitiveRow>({
      {BELAY_NAMED(MPI_AINT), int64, 8},
      {BELAY_NAMED(MPI_COUNT), int64, 8},
      {BELAY_NAMED(MPI_OFFSET), int64, 8},
      {BELAY_NAMED(MPI_PACKED), none, 1},
      {BELAY_NAMED(MPI_BYTE), uint8, 1},
      {BELAY_NAMED(MPI_CHAR), static_cast<char>(-1) < 0 ? int8 : uint8, 1},
      {BELAY_NAMED(MPI_SIGNED_CHAR), int8, 1},
      {BELAY_NAMED(MPI_UNSIGNED_CHAR), uint8, 1},
      {BELAY_NAMED(MPI_WCHAR), uint32, 4, 2},
      {BELAY_NAMED(MPI_SHORT), int16, 2},
      {BELAY_NAMED(MPI_INT), int32, 4},
      {BELAY_NAMED(MPI_LONG), int64, 8, 4},
      {MPI_LONG_LONG, "MPI_LONG_LONG_INT", int64, 8},
      {BELAY_NAMED(MPI_UNSIGNED_SHORT), uint16, 2},
      {BELAY_NAMED(MPI_UNSIGNED), uint32, 4},
      {BELAY_NAMED(MPI_UNSIGNED_LONG), uint64, 8, 4},
      {BELAY_NAMED(MPI_UNSIGNED_LONG_LONG), uint64, 8},
      {BELAY_NAMED(MPI_INT8_T), int8, 1},
      {BELAY_NAMED(MPI_INT16_T), int16, 2},
      {BELAY_NAMED(MPI_INT32_T), int32, 4},
      {BELAY_NAMED(MPI_INT64_T), int64, 8},
      {BELAY_NAMED(MPI_UINT8_T), uint8, 1},
      {BELAY_NAMED(MPI_UINT16_T), uint16, 2},
      {BELAY_NAMED(MPI_UINT32_T), uint32, 4},
      {BELAY_NAMED(MPI_UINT64_T), uint64, 8},
      {reinterpret_cast<MPI_Datatype>(kCFloat16), "MPIX_C_FLOAT16", real16, 2},
      {BELAY_NAMED(MPI_FLOAT), real32, 4},
      {BELAY_NAMED(MPI_DOUBLE), real64, 8},
      {BELAY_NAMED(MPI_LONG_DOUBLE), long_double, 16},
      {BELAY_NAMED(MPI_C_BOOL), logical8, 1},
      {MPI_C_FLOAT_COMPLEX, "MPI_C_COMPLEX", complex32, 8},
      {BELAY_NAMED(MPI_C_DOUBLE_COMPLEX), complex64, 16},
      {BELAY_NAMED(MPI_C_LONG_DOUBLE_COMPLEX), long_double_complex, 32},
      {BELAY_NAMED(MPI_CXX_BOOL), logical8, 1},
      {BELAY_NAMED(MPI_CXX_FLOAT_COMPLEX), complex32, 8},
      {BELAY_NAMED(MPI_CXX_DOUBLE_COMPLEX), complex64, 16},
      {BELAY_NAMED(MPI_CXX_LONG_DOUBLE_COMPLEX), long_double_complex, 32},
      {BELAY_NAMED(MPI_CHARACTER), uint8, 1},
      {BELAY_NAMED(MPI_LOGICAL), logical32, 4},
      {BELAY_NAMED(MPI_INTEGER), int32, 4},
      {BELAY_NAMED(MPI_REAL), real32, 4},
      {BELAY_NAMED(MPI_DOUBLE_PRECISION), real64, 8},
      {BELAY_NAMED(MPI_COMPLEX), complex32, 8},
      {BELAY_NAMED(MPI_DOUBLE_COMPLEX), complex64, 16},
      {BELAY_NAMED(MPI_LOGICAL1), logical8, 1},
      {BELAY_NAMED(MPI_LOGICAL2), logical16, 2},
      {BELAY_NAMED(MPI_LOGICAL4), logical32, 4},
      {BELAY_NAMED(MPI_LOGICAL8), logical64, 8},
      {BELAY_NAMED(MPI_LOGICAL16), logical128, 16},
      {BELAY_NAMED(MPI_INTEGER1), int8, 1},
      {BELAY_NAMED(MPI_INTEGER2), int16, 2},
      {BELAY_NAMED(MPI_INTEGER4), int32, 4},
      {BELAY_NAMED(MPI_INTEGER8), int64, 8},
      {BELAY_NAMED(MPI_INTEGER16), int128, 16},
      {BELAY_NAMED(MPI_REAL2), real16, 2},
      {BELAY_NAMED(MPI_REAL4), real32, 4},
      {BELAY_NAMED(MPI_REAL8), real64, 8},
      {BELAY_NAMED(MPI_REAL16), real128, 16},
      {BELAY_NAMED(MPI_COMPLEX4), complex16, 4},
      {BELAY_NAMED(MPI_COMPLEX8), complex32, 8},
      {BELAY_NAMED(MPI_COMPLEX16), complex64, 16},
      {BELAY_NAMED(MPI_COMPLEX32), complex128, 32},
  });
}

auto pair_rows() {
  using enum Scalar;
  return std::to_array<PairRow>({
      {BELAY_NAMED(MPI_SHORT_INT), short_int, MPI_SHORT, MPI_INT},
      {BELAY_NAMED(MPI_2INT), int_int, MPI_INT, MPI_INT},
      {BELAY_NAMED(MPI_LONG_INT), long_int, MPI_LONG, MPI_INT},
      {BELAY_NAMED(MPI_FLOAT_INT), float_int, MPI_FLOAT, MPI_INT},
      {BELAY_NAMED(MPI_DOUBLE_INT), double_int, MPI_DOUBLE, MPI_INT},
      {BELAY_NAMED(MPI_LONG_DOUBLE_INT), long_double_int, MPI_LONG_DOUBLE, MPI_INT},
      {BELAY_NAMED(MPI_2INTEGER), int_int, MPI_INTEGER, MPI_INTEGER},
      {BELAY_NAMED(MPI_2REAL), float_float, MPI_REAL, MPI_REAL},
      {BELAY_NAMED(MPI_2DOUBLE_PRECISION), double_double, MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION},
  });
}

#undef BELAY_NAMED

Datatype::Definition define_primitive(const PrimitiveRow& row) {
  return {.bounds = Bounds::of_element(row.bytes, row.bytes / parts_of(row.scalar)),
          .pattern = Pattern::of({0, static_cast<std::size_t>(row.bytes)}),
          .scalar = row.scalar,
          .primitives = 1,
          .external_size = row.external_bytes};
}

// As the C struct of the two.
Datatype::Definition define_pair(const PairRow& row) {
  auto members = std::make_shared<Recipe>(MPI_COMBINER_STRUCT);
  members->types = {Datatype::from(row.value), Datatype::from(row.index)};
  members->arguments = {2, 1, 1, 0, std::max(members->types[0]->size(), members->types[1]->size())};
  Datatype::Definition definition = follow_recipe(members);
  members->combiner = MPI_COMBINER_NAMED;
  members->arguments.clear();
  definition.scalar = row.scalar;
  return definition;
}

void install_named(MPI_Datatype handle, const char* label, Datatype::Definition definition) {
  static const auto* const kNamed = new auto(std::make_shared<const Recipe>(MPI_COMBINER_NAMED));
  if (!definition.recipe) definition.recipe = *kNamed;
  definition.named = handle;
  auto* type = new Datatype(std::move(definition));
  type->label = label;
  type->commit();
  if (type->size() != 0) type->make_elementary();
  type->predefine(handle);
}

// The same arguments always give the same handle, which is never freed.
MPI_Datatype f90_type(int combiner, MPI_Datatype named, int precision, int range) {
  static auto* const known = new std::map<std::tuple<int, int, int>, MPI_Datatype>;
  MPI_Datatype& handle = (*known)[{combiner, precision, range}];
  if (handle) return handle;
  auto recipe = std::make_shared<Recipe>(combiner);
  if (combiner != MPI_COMBINER_F90_INTEGER) recipe->add(Recipe::Sort::integer, precision);
  recipe->add(Recipe::Sort::integer, range);
  Datatype::Definition definition = Datatype::from(named).definition();
  definition.recipe = std::move(recipe);
  const auto type = make<Datatype>(std::move(definition));
  type->make_elementary();
  return handle = type->publish();
}

struct RealKind {
  int precision;
  int range;
  MPI_Datatype real;
  MPI_Datatype complex;
};

RealKind real_kind(int precision, int range) {
  if (precision == MPI_UNDEFINED && range == MPI_UNDEFINED) error(MPI_ERR_ARG, "p and r are both MPI_UNDEFINED");
  const RealKind kinds[] = {{6, 37, MPI_REAL4, MPI_COMPLEX8},
                            {15, 307, MPI_REAL8, MPI_COMPLEX16},
                            {LDBL_DIG, 4931, MPI_LONG_DOUBLE, MPI_C_LONG_DOUBLE_COMPLEX},
                            {33, 4931, MPI_REAL16, MPI_COMPLEX32}};
  for (const RealKind& kind : kinds) {
    if (precision <= kind.precision && range <= kind.range) return kind;
  }
  error(MPI_ERR_ARG, "no kind of real has precision {} and range {}; the most is 33 and 4931", precision, range);
}

std::vector<MPI_Datatype> sized_types(int typeclass) {
  switch (typeclass) {
    case MPI_TYPECLASS_INTEGER: return {MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8, MPI_INTEGER16};
    case MPI_TYPECLASS_REAL: return {MPI_REAL2, MPI_REAL4, MPI_REAL8, MPI_REAL16};
    case MPI_TYPECLASS_COMPLEX: return {MPI_COMPLEX4, MPI_COMPLEX8, MPI_COMPLEX16, MPI_COMPLEX32};
    case MPIX_TYPECLASS_LOGICAL: return {MPI_LOGICAL1, MPI_LOGICAL2, MPI_LOGICAL4, MPI_LOGICAL8, MPI_LOGICAL16};
    default: error(MPI_ERR_ARG, "the type class is {}, which is no MPI_TYPECLASS_ constant", typeclass);
  }
}

}  // namespace

void install_predefined_datatypes() {
  for (const PrimitiveRow& row : primitive_rows()) install_named(row.handle, row.label, define_primitive(row));
  for (const PairRow& row : pair_rows()) install_named(row.handle, row.label, define_pair(row));
  install_named(reinterpret_cast<MPI_Datatype>(kLowerBoundMarker), "MPI_LB", {.bounds = Bounds::of_lower_marker()});
  install_named(reinterpret_cast<MPI_Datatype>(kUpperBoundMarker), "MPI_UB", {.bounds = Bounds::of_upper_marker()});
}

void api::Type_create_f90_real(int p, int r, MPI_Datatype* newtype) {
  required(newtype, "newtype") = f90_type(MPI_COMBINER_F90_REAL, real_kind(p, r).real, p, r);
}

void api::Type_create_f90_complex(int p, int r, MPI_Datatype* newtype) {
  required(newtype, "newtype") = f90_type(MPI_COMBINER_F90_COMPLEX, real_kind(p, r).complex, p, r);
}

void api::Type_create_f90_integer(int r, MPI_Datatype* newtype) {
  const std::pair<int, MPI_Datatype> kinds[] = {
      {2, MPI_INTEGER1}, {4, MPI_INTEGER2}, {9, MPI_INTEGER4}, {18, MPI_INTEGER8}, {38, MPI_INTEGER16}};
  for (const auto& [range, named] : kinds) {
    if (r > range) continue;
    required(newtype, "newtype") = f90_type(MPI_COMBINER_F90_INTEGER, named, 0, r);
    return;
  }
  error(MPI_ERR_ARG, "no kind of integer has range {}; the most is 38", r);
}

void api::Type_match_size(int typeclass, int size, MPI_Datatype* datatype) {
  for (MPI_Datatype candidate : sized_types(typeclass)) {
    if (Datatype::from(candidate).size() != size) continue;
    required(datatype, "datatype") = candidate;
    return;
  }
  error(MPI_ERR_ARG, "no type of that class is {} bytes long", size);
}

void api::Type_get_value_index(MPI_Datatype value_type, MPI_Datatype index_type, MPI_Datatype* pair_type) {
  Datatype::from(value_type);
  Datatype::from(index_type);
  required(pair_type, "pair_type") = MPI_DATATYPE_NULL;
  for (const PairRow& row : pair_rows()) {
    if (row.value == value_type && row.index == index_type) *pair_type = row.handle;
  }
}

}  // namespace belay::mpi
