// What each constructor means.
#include "mpi/datatype/recipe.h"

#include <algorithm>
#include <map>

namespace belay::mpi {
namespace {

using Definition = Datatype::Definition;
using Numbers = std::span<const std::int64_t>;

// A type map under construction.
struct TypeMap {
  Bounds bounds;
  Pattern pattern;

  static TypeMap of(const Datatype& type) { return {type.definition().bounds, type.definition().pattern}; }

  TypeMap repeated(std::int64_t count, std::int64_t stride, std::int64_t offset = 0) const {
    checked_product(static_cast<std::int64_t>(pattern.bytes()), count);
    Bounds all;
    all.add(bounds, offset, count, stride);
    return {all, pattern.repeated(count, stride).moved(offset)};
  }
  TypeMap resized(std::int64_t lower, std::int64_t extent) const { return {bounds.resized(lower, extent), pattern}; }
};

// Blocks of items, one after another. While all are plain runs they take little memory.
class BlockList {
 public:
  explicit BlockList(std::size_t blocks) { runs_.reserve(blocks); }

  void add(const Datatype& type, std::int64_t count, std::int64_t offset) {
    const Definition& item = type.definition();
    const std::int64_t bytes = checked_product(type.size(), count);
    total_ = checked_sum(total_, bytes);
    bounds_.add(item.bounds, offset, count, type.extent());
    if (bytes == 0) return;
    if (type.contiguous()) return runs_.push_back({offset + item.pattern.offset, static_cast<std::size_t>(bytes)});
    close_runs();
    parts_.push_back(item.pattern.repeated(count, type.extent()).moved(offset));
  }

  TypeMap finish() {
    close_runs();
    return {bounds_, parts_.size() == 1 ? parts_[0] : Pattern::join(parts_)};
  }

 private:
  void close_runs() {
    if (!runs_.empty()) parts_.push_back(Pattern::join(runs_));
    runs_.clear();
  }

  Bounds bounds_;
  std::int64_t total_ = 0;
  std::vector<Run> runs_;
  std::vector<Pattern> parts_;
};

TypeMap map_of_vector(ArgumentReader in, const Datatype& old, std::int64_t stride_unit) {
  const std::int64_t count = in.next();
  const std::int64_t length = in.next();
  const std::int64_t stride = count > 1 ? checked_product(in.next(), stride_unit) : 0;
  return TypeMap::of(old).repeated(length, old.extent()).repeated(count, stride);
}

// All the indexed constructors, and struct.
TypeMap map_of_blocks(const Recipe& recipe, bool one_length, bool in_bytes) {
  ArgumentReader in(recipe);
  const std::int64_t count = in.next();
  const Numbers lengths = in.next(one_length ? 1 : count);
  const Numbers displacements = in.next(count);
  BlockList blocks(count);
  for (std::int64_t i = 0; i < count; ++i) {
    const Datatype& type = *recipe.types[recipe.combiner == MPI_COMBINER_STRUCT ? i : 0];
    blocks.add(type, lengths[one_length ? 0 : i], checked_product(displacements[i], in_bytes ? 1 : type.extent()));
  }
  return blocks.finish();
}

// Applies `select(map, dimension, step)` from the fastest dimension of an array to the slowest.
template <class Select>
TypeMap map_of_array(Numbers sizes, std::int64_t order, const Datatype& old, Select select) {
  TypeMap map = TypeMap::of(old);
  std::int64_t step = old.extent();
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const std::size_t dimension = order == MPI_ORDER_C ? sizes.size() - 1 - i : i;
    const std::int64_t next_step = checked_product(step, sizes[dimension]);
    map = select(map, dimension, step);
    step = next_step;
  }
  return map.resized(0, step);
}

TypeMap map_of_subarray(ArgumentReader in, const Datatype& old) {
  const std::int64_t dimensions = in.next();
  const Numbers sizes = in.next(dimensions);
  const Numbers subsizes = in.next(dimensions);
  const Numbers starts = in.next(dimensions);
  return map_of_array(sizes, in.next(), old, [&](const TypeMap& inner, std::size_t dimension, std::int64_t step) {
    return inner.repeated(subsizes[dimension], step, checked_product(starts[dimension], step));
  });
}

// The share of one process when `size` items are dealt out to `processes` in blocks.
TypeMap dealt(const TypeMap& item, std::int64_t step, std::int64_t size, std::int64_t block, std::int64_t processes,
              std::int64_t coordinate) {
  const std::int64_t first = checked_product(coordinate, block);
  if (first >= size) return {};
  const std::int64_t period = checked_product(processes, block);
  const std::int64_t whole = size - first < block ? 0 : (size - first - block) / period + 1;
  const std::int64_t last = checked_sum(first, whole * period);
  TypeMap map;
  if (whole > 0) map = item.repeated(block, step).repeated(whole, whole > 1 ? period * step : 0, first * step);
  if (last >= size) return map;
  const TypeMap rest = item.repeated(size - last, step, last * step);
  map.bounds.add(rest.bounds, 0);
  return {map.bounds, Pattern::join(std::vector<Pattern>{map.pattern, rest.pattern})};
}

TypeMap map_of_darray(ArgumentReader in, const Datatype& old) {
  in.next();
  std::int64_t rank = in.next();
  const std::int64_t dimensions = in.next();
  const Numbers sizes = in.next(dimensions);
  const Numbers distributions = in.next(dimensions);
  const Numbers blocks = in.next(dimensions);
  const Numbers processes = in.next(dimensions);
  // The grid of processes is in row-major order, whatever the array's.
  std::vector<std::int64_t> coordinates(dimensions);
  for (std::int64_t i = dimensions; i-- > 0; rank /= processes[i]) coordinates[i] = rank % processes[i];
  return map_of_array(sizes, in.next(), old, [&](const TypeMap& inner, std::size_t i, std::int64_t step) {
    std::int64_t block = blocks[i];
    if (distributions[i] == MPI_DISTRIBUTE_NONE ||
        (distributions[i] == MPI_DISTRIBUTE_BLOCK && block == MPI_DISTRIBUTE_DFLT_DARG)) {
      block = (sizes[i] - 1) / processes[i] + 1;
    } else if (block == MPI_DISTRIBUTE_DFLT_DARG) {
      block = 1;
    } else if (block == kLiteralDefaultDarg) {
      block = MPI_DISTRIBUTE_DFLT_DARG;
    }
    return dealt(inner, step, sizes[i], block, processes[i], coordinates[i]);
  });
}

TypeMap map_of(const Recipe& recipe) {
  if (recipe.combiner == MPI_COMBINER_STRUCT) return map_of_blocks(recipe, false, true);
  const Datatype& old = *recipe.types[0];
  ArgumentReader in(recipe);
  switch (recipe.combiner) {
    case MPI_COMBINER_CONTIGUOUS: return TypeMap::of(old).repeated(in.next(), old.extent());
    case MPI_COMBINER_VECTOR: return map_of_vector(in, old, old.extent());
    case MPI_COMBINER_HVECTOR: return map_of_vector(in, old, 1);
    case MPI_COMBINER_INDEXED: return map_of_blocks(recipe, false, false);
    case MPI_COMBINER_HINDEXED: return map_of_blocks(recipe, false, true);
    case MPI_COMBINER_INDEXED_BLOCK: return map_of_blocks(recipe, true, false);
    case MPI_COMBINER_HINDEXED_BLOCK: return map_of_blocks(recipe, true, true);
    case MPI_COMBINER_SUBARRAY: return map_of_subarray(in, old);
    case MPI_COMBINER_DARRAY: return map_of_darray(in, old);
    case MPI_COMBINER_RESIZED: return TypeMap::of(old).resized(recipe.arguments[0], recipe.arguments[1]);
    default: BELAY_ASSERT(recipe.combiner == MPI_COMBINER_DUP); return TypeMap::of(old);
  }
}

void count_elements(const Recipe& recipe, Definition& definition) {
  bool mixed = false;
  for (std::size_t i = 0; i < recipe.types.size(); ++i) {
    const Datatype& member = *recipe.types[i];
    const bool in_struct = recipe.combiner == MPI_COMBINER_STRUCT;
    if (in_struct && (member.size() == 0 || recipe.arguments[1 + i] == 0)) continue;
    mixed = mixed || !member.element() || (definition.element && definition.element != member.element());
    definition.element = mixed ? nullptr : member.element();
    if (member.size() == 0) continue;
    const MPI_Count count = in_struct ? recipe.arguments[1 + i] : definition.pattern.bytes() / member.size();
    definition.primitives += count * member.definition().primitives;
    definition.external_size += count * member.definition().external_size;
  }
}

class Rebuilder {
 public:
  explicit Rebuilder(const PrimitiveWidth& width) : width_(width) {}

  Ref<const Datatype> rebuild(const Datatype& type) {
    Ref<const Datatype>& result = done_[&type];
    if (result) return result;
    if (type.elementary()) {
      MPI_Aint bytes = 0;
      for_each_primitive(type, 1, [&](const Datatype& primitive, MPI_Count count) {
        bytes += count * width_(primitive);
        return true;
      });
      const Pattern run = Pattern::of({0, static_cast<std::size_t>(bytes)});
      return result = new Datatype({.bounds = Bounds::of_element(bytes, 1), .pattern = run});
    }
    if (type.predefined()) return result = &type;
    auto recipe = std::make_shared<Recipe>(*type.definition().recipe);
    for (Ref<const Datatype>& ingredient : recipe->types) ingredient = rebuild(*ingredient);
    return result = new Datatype(follow_recipe(std::move(recipe)));
  }

 private:
  const PrimitiveWidth& width_;
  std::map<const Datatype*, Ref<const Datatype>> done_;
};

}  // namespace

void Recipe::add(Sort sort, std::int64_t value) {
  arguments.push_back(value);
  sorts.push_back(sort);
}

void Recipe::add(Sort sort, Counts values, MPI_Count length, const char* name) {
  if (length > 0 && !values) null_argument(name);
  const std::size_t first = arguments.size();
  arguments.resize(first + length);
  sorts.resize(first + length, sort);
  for (MPI_Count i = 0; i < length; ++i) arguments[first + i] = values[i];
}

Definition follow_recipe(std::shared_ptr<const Recipe> recipe) {
  TypeMap map = map_of(*recipe);
  Definition definition{.bounds = map.bounds, .pattern = std::move(map.pattern)};
  count_elements(*recipe, definition);
  definition.recipe = std::move(recipe);
  return definition;
}

Ref<const Datatype> with_widths(const Datatype& type, const PrimitiveWidth& width) {
  return Rebuilder(width).rebuild(type);
}

bool for_each_primitive(const Datatype& type, MPI_Count count, const PrimitiveVisitor& visitor) {
  if (count == 0 || type.size() == 0) return true;
  if (type.element() && is_primitive(*type.element())) {
    return visitor(*type.element(), count * type.definition().primitives);
  }
  const auto descend = [&](const Datatype& member, MPI_Count n) { return for_each_primitive(member, n, visitor); };
  for (MPI_Count i = 0; i < count; ++i) {
    if (!for_each_member(type, descend)) return false;
  }
  return true;
}

}  // namespace belay::mpi
