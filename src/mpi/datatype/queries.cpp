// What a program can ask of a datatype, and of a status in terms of one.
#include <algorithm>

#include "mpi/api.h"
#include "mpi/core/status.h"
#include "mpi/datatype/datatype.h"
#include "mpi/datatype/recipe.h"
#include "mpi/info/text.h"

namespace belay::mpi {
namespace {

using Measure = MPI_Count (*)(const Datatype&);

MPI_Count in_bytes(const Datatype& type) { return type.size(); }
MPI_Count in_primitives(const Datatype& type) { return type.definition().primitives; }

// Restates the length of the start of a row of items in another measure. MPI_UNDEFINED if it ends inside a primitive.
MPI_Count remeasure(const Datatype& type, MPI_Count amount, Measure from, Measure to) {
  if (amount == 0) return 0;
  if (from(type) == 0) return MPI_UNDEFINED;
  MPI_Count result = checked_product(amount / from(type), to(type));
  amount %= from(type);
  if (amount == 0) return result;
  if (is_primitive(type)) return MPI_UNDEFINED;
  for_each_member(type, [&](const Datatype& member, MPI_Count count) {
    const MPI_Count share = std::min(amount, count * from(member));
    const MPI_Count part = remeasure(member, share, from, to);
    result = part == MPI_UNDEFINED ? MPI_UNDEFINED : result + part;
    amount -= share;
    return amount > 0;
  });
  return result;
}

// The array of MPI_Type_get_contents_c that takes an argument.
enum ContentsArray : std::uint8_t { kIntegers, kAddresses, kLargeCounts };

ContentsArray array_for(const Recipe& recipe, Recipe::Sort sort) {
  if (sort == Recipe::Sort::integer) return kIntegers;
  if (recipe.large) return kLargeCounts;
  return sort == Recipe::Sort::count ? kIntegers : kAddresses;
}

MPI_Count entries_in(const Recipe& recipe, ContentsArray array) {
  return std::ranges::count_if(recipe.sorts, [&](Recipe::Sort sort) { return array_for(recipe, sort) == array; });
}

MPI_Count ingredient_count(const Recipe& recipe) {
  return recipe.combiner == MPI_COMBINER_NAMED ? 0 : static_cast<MPI_Count>(recipe.types.size());
}

const Recipe& recipe_of(MPI_Datatype handle) { return *Datatype::from(handle).definition().recipe; }

const Recipe& recipe_without_large_counts(MPI_Datatype handle) {
  const Recipe& recipe = recipe_of(handle);
  if (recipe.large) error(MPI_ERR_TYPE, "a large-count call made this datatype; decode it with the _c form too");
  return recipe;
}

void check_room(MPI_Count needed, MPI_Count room, const void* array, const char* name) {
  if (room < needed) error(MPI_ERR_ARG, "{} has room for {} entries but needs {}", name, room, needed);
  if (needed > 0 && !array) null_argument(name);
}

}  // namespace

void api::Get_address(const void* location, MPI_Aint* address) {
  required(address, "address") = reinterpret_cast<MPI_Aint>(location);
}

void api::Type_size(MPI_Datatype datatype, MPI_Count* size) {
  required(size, "size") = Datatype::from(datatype).size();
}

void api::Type_get_extent(MPI_Datatype datatype, MPI_Count* lb, MPI_Count* extent) {
  const Datatype& type = Datatype::from(datatype);
  required(lb, "lb") = type.lower_bound();
  required(extent, "extent") = type.extent();
}

void api::Type_get_true_extent(MPI_Datatype datatype, MPI_Count* true_lb, MPI_Count* true_extent) {
  const Datatype& type = Datatype::from(datatype);
  required(true_lb, "true_lb") = type.true_lower_bound();
  required(true_extent, "true_extent") = type.true_extent();
}

void api::Type_get_name(MPI_Datatype datatype, char* type_name, int* resultlen) {
  const std::string_view label =
      datatype == MPI_DATATYPE_NULL ? std::string_view("MPI_DATATYPE_NULL") : Datatype::from(datatype).label;
  return_text(label, type_name, MPI_MAX_OBJECT_NAME, resultlen);
}

void api::Type_set_name(MPI_Datatype datatype, const char* type_name) {
  Datatype::from(datatype).label = object_name(type_name);
}

void api::Type_get_envelope_c(MPI_Datatype datatype, MPI_Count* num_integers, MPI_Count* num_addresses,
                              MPI_Count* num_large_counts, MPI_Count* num_datatypes, int* combiner) {
  const Recipe& recipe = recipe_of(datatype);
  required(num_integers, "num_integers") = entries_in(recipe, kIntegers);
  required(num_addresses, "num_addresses") = entries_in(recipe, kAddresses);
  required(num_large_counts, "num_large_counts") = entries_in(recipe, kLargeCounts);
  required(num_datatypes, "num_datatypes") = ingredient_count(recipe);
  required(combiner, "combiner") = recipe.combiner;
}

void api::Type_get_envelope(MPI_Datatype datatype, int* num_integers, int* num_addresses, int* num_datatypes,
                            int* combiner) {
  const Recipe& recipe = recipe_without_large_counts(datatype);
  required(num_integers, "num_integers") = static_cast<int>(entries_in(recipe, kIntegers));
  required(num_addresses, "num_addresses") = static_cast<int>(entries_in(recipe, kAddresses));
  required(num_datatypes, "num_datatypes") = static_cast<int>(ingredient_count(recipe));
  required(combiner, "combiner") = recipe.combiner;
}

void api::Type_get_contents_c(MPI_Datatype datatype, MPI_Count max_integers, MPI_Count max_addresses,
                              MPI_Count max_large_counts, MPI_Count max_datatypes, int integers[], MPI_Aint addresses[],
                              MPI_Count large_counts[], MPI_Datatype datatypes[]) {
  const Recipe& recipe = recipe_of(datatype);
  if (recipe.combiner == MPI_COMBINER_NAMED) error(MPI_ERR_TYPE, "a named datatype has no contents");
  check_room(entries_in(recipe, kIntegers), max_integers, integers, "array_of_integers");
  check_room(entries_in(recipe, kAddresses), max_addresses, addresses, "array_of_addresses");
  check_room(entries_in(recipe, kLargeCounts), max_large_counts, large_counts, "array_of_large_counts");
  check_room(ingredient_count(recipe), max_datatypes, datatypes, "array_of_datatypes");
  for (std::size_t i = 0; i < recipe.arguments.size(); ++i) {
    const std::int64_t value = recipe.arguments[i];
    switch (array_for(recipe, recipe.sorts[i])) {
      case kIntegers: *integers++ = static_cast<int>(value); break;
      case kAddresses: *addresses++ = value; break;
      case kLargeCounts: *large_counts++ = value; break;
    }
  }
  for (const Ref<const Datatype>& ingredient : recipe.types) *datatypes++ = ingredient->publish_copy();
}

void api::Type_get_contents(MPI_Datatype datatype, int max_integers, int max_addresses, int max_datatypes,
                            int integers[], MPI_Aint addresses[], MPI_Datatype datatypes[]) {
  recipe_without_large_counts(datatype);
  Type_get_contents_c(datatype, max_integers, max_addresses, 0, max_datatypes, integers, addresses, nullptr, datatypes);
}

void api::Get_count(const MPI_Status* status, MPI_Datatype datatype, MPI_Count* count) {
  const MPI_Count bytes = status_bytes(required(status, "status"));
  const MPI_Count size = Datatype::from(datatype).size();
  MPI_Count& result = required(count, "count");
  if (size == 0) {
    result = bytes == 0 ? 0 : MPI_UNDEFINED;
  } else {
    result = bytes % size == 0 ? bytes / size : MPI_UNDEFINED;
  }
}

void api::Get_elements(const MPI_Status* status, MPI_Datatype datatype, MPI_Count* count) {
  const MPI_Count bytes = status_bytes(required(status, "status"));
  required(count, "count") = remeasure(Datatype::from(datatype), bytes, in_bytes, in_primitives);
}

void api::Status_set_elements(MPI_Status* status, MPI_Datatype datatype, MPI_Count count) {
  const Datatype& type = Datatype::from(datatype);
  checked_count(count);
  set_status_bytes(required(status, "status"), type.size() == 0 ? 0 : remeasure(type, count, in_primitives, in_bytes));
}

}  // namespace belay::mpi
