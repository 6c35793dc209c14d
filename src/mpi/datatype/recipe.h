// The call that made a datatype. It is kept for MPI_Type_get_contents, it gives the type's sequence of elements, and
// it can be followed again with other ingredients, as a file's data representation needs.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "mpi/core/counts.h"
#include "mpi/datatype/datatype.h"

namespace belay::mpi {

// The standard ABI gives MPI_DISTRIBUTE_DFLT_DARG a positive value. This stands for blocks of that very size, which a
// binary for another library may ask for.
inline constexpr int kLiteralDefaultDarg = -MPI_DISTRIBUTE_DFLT_DARG;

struct Recipe {
  // The array in which MPI_Type_get_contents returns an argument. The large-count form of a call puts both counts and
  // addresses in an array of their own.
  enum class Sort : std::uint8_t { integer, count, address };

  static constexpr std::size_t kFewArguments = 16;

  explicit Recipe(int combiner) : combiner(combiner) {
    arguments.reserve(kFewArguments);
    sorts.reserve(kFewArguments);
  }

  void add(Sort sort, std::int64_t value);
  void add(Sort sort, Counts values, MPI_Count length, const char* name);

  int combiner;
  bool large = false;
  std::vector<std::int64_t> arguments;  // in the order of the call
  std::vector<Sort> sorts;
  std::vector<Ref<const Datatype>> types;  // of a named pair, its two members
};

// Takes a recipe's arguments one after the other.
class ArgumentReader {
 public:
  explicit ArgumentReader(const Recipe& recipe) : rest_(recipe.arguments) {}

  std::int64_t next() { return next(1)[0]; }
  std::span<const std::int64_t> next(std::int64_t count) {
    const auto taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return taken;
  }

 private:
  std::span<const std::int64_t> rest_;
};

// The arguments have been checked.
Datatype::Definition follow_recipe(std::shared_ptr<const Recipe> recipe);

// `type` as it lies in a file where each primitive type takes `width(primitive)` bytes, unaligned. Displacements that
// were given in bytes stay as they are.
using PrimitiveWidth = std::function<MPI_Aint(const Datatype& primitive)>;
Ref<const Datatype> with_widths(const Datatype& type, const PrimitiveWidth& width);

// A primitive is an elementary type that is not a pair.
inline bool is_primitive(const Datatype& type) { return type.elementary() && type.definition().primitives == 1; }

// Calls `function(member, count)` for what one item of a derived type or a pair holds, in order, until it returns
// false. Skips what is empty. Returns whether it reached the end.
template <class Function>
bool for_each_member(const Datatype& type, Function&& function) {
  const Recipe& recipe = *type.definition().recipe;
  for (std::size_t i = 0; i < recipe.types.size(); ++i) {
    const Datatype& member = *recipe.types[i];
    if (member.size() == 0) continue;
    MPI_Count count = 1;
    if (recipe.combiner == MPI_COMBINER_STRUCT) count = recipe.arguments[1 + i];
    if (recipe.types.size() == 1) count = type.size() / member.size();
    if (count != 0 && !function(member, count)) return false;
  }
  return true;
}

// The same for all the primitives of `count` items.
using PrimitiveVisitor = std::function<bool(const Datatype& primitive, MPI_Count count)>;
bool for_each_primitive(const Datatype& type, MPI_Count count, const PrimitiveVisitor& visitor);

}  // namespace belay::mpi
