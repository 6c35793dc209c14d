// Random nests of all constructors against their type maps.
#include <cstring>

#include "mpi/suite.h"
#include "mpi/type_model.h"

namespace {

using suite::Dice;
using suite::ModelledType;

ModelledType any_type(Dice& dice, int depth);

ModelledType any_named(Dice& dice) {
  switch (dice.between(0, 5)) {
    case 0: return {MPI_CHAR, {{0, 1}}};
    case 1: return {MPI_SHORT, {{0, 2}}};
    case 2: return {MPI_INT, {{0, 4}}};
    case 3: return {MPI_DOUBLE, {{0, 8}}};
    case 4: return {MPI_SHORT_INT, {{0, 2}, {4, 4}}};
    default: return {MPI_DOUBLE_INT, {{0, 8}, {8, 4}}};
  }
}

void make_vector(Dice& dice, const ModelledType& old, ModelledType& made) {
  const int count = dice.between(0, 5);
  const int length = dice.between(0, 3);
  const int stride = dice.between(-4, 12);
  const bool in_bytes = dice.between(0, 1);
  for (int i = 0; i < count; ++i) made.add(old, i * stride * (in_bytes ? 1 : old.extent()), length);
  if (in_bytes) {
    MPI_Type_create_hvector(count, length, stride, old.handle, &made.handle);
  } else {
    MPI_Type_vector(count, length, stride, old.handle, &made.handle);
  }
}

void make_indexed(Dice& dice, const ModelledType& old, ModelledType& made) {
  const int count = dice.between(0, 6);
  const bool in_bytes = dice.between(0, 1);
  const bool one_length = dice.between(0, 1);
  const int length = dice.between(0, 3);
  const std::vector<int> lengths = one_length ? std::vector(count, length) : dice.several(count, 0, 3);
  const std::vector<int> places = dice.several(count, -8, 30);
  const std::vector<MPI_Aint> bytes(places.begin(), places.end());
  for (int i = 0; i < count; ++i) made.add(old, places[i] * (in_bytes ? 1 : old.extent()), lengths[i]);
  if (in_bytes && one_length) MPI_Type_create_hindexed_block(count, length, bytes.data(), old.handle, &made.handle);
  if (in_bytes && !one_length) MPI_Type_create_hindexed(count, lengths.data(), bytes.data(), old.handle, &made.handle);
  if (!in_bytes && one_length) MPI_Type_create_indexed_block(count, length, places.data(), old.handle, &made.handle);
  if (!in_bytes && !one_length) MPI_Type_indexed(count, lengths.data(), places.data(), old.handle, &made.handle);
}

void make_struct(Dice& dice, const ModelledType& old, ModelledType& made) {
  ModelledType other = any_type(dice, 1);
  const int count = dice.between(0, 4);
  const std::vector<int> lengths = dice.several(count, 0, 3);
  std::vector<MPI_Aint> places;
  std::vector<MPI_Datatype> types;
  for (const int length : lengths) {
    const ModelledType& member = dice.between(0, 1) ? old : other;
    places.push_back(dice.between(-40, 200));
    types.push_back(member.handle);
    made.add(member, places.back(), length);
  }
  MPI_Type_create_struct(count, lengths.data(), places.data(), types.data(), &made.handle);
  other.free();
}

// Takes the items of a two-dimensional array for which `chosen(dimension, index)` holds in both dimensions.
template <class Chosen>
void add_array(const ModelledType& old, const std::vector<int>& sizes, int order, Chosen chosen, ModelledType& made) {
  const int fast = order == MPI_ORDER_C ? 1 : 0;
  for (int i = 0; i < sizes[0] * sizes[1]; ++i) {
    if (chosen(fast, i % sizes[fast]) && chosen(1 - fast, i / sizes[fast])) made.add(old, i * old.extent());
  }
  made.resize(0, old.extent() * sizes[0] * sizes[1]);
}

void make_subarray(Dice& dice, const ModelledType& old, ModelledType& made) {
  const std::vector<int> starts = dice.several(2, 0, 2);
  const std::vector<int> subsizes = dice.several(2, 1, 3);
  const std::vector sizes{starts[0] + subsizes[0] + dice.between(0, 2), starts[1] + subsizes[1] + dice.between(0, 2)};
  const int order = dice.between(0, 1) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
  add_array(
      old, sizes, order, [&](int d, int i) { return i >= starts[d] && i < starts[d] + subsizes[d]; }, made);
  MPI_Type_create_subarray(2, sizes.data(), subsizes.data(), starts.data(), order, old.handle, &made.handle);
}

void make_darray(Dice& dice, const ModelledType& old, ModelledType& made) {
  const std::vector<int> sizes = dice.several(2, 1, 9);
  const std::vector<int> grid = dice.several(2, 1, 3);
  const int rank = dice.between(0, grid[0] * grid[1] - 1);
  const int place[] = {rank / grid[1], rank % grid[1]};
  int distributions[2];
  int arguments[2];
  int blocks[2];
  for (int d = 0; d < 2; ++d) {
    const bool cyclic = dice.between(0, 1);
    const int extra = dice.between(0, 2);
    distributions[d] = cyclic ? MPI_DISTRIBUTE_CYCLIC : MPI_DISTRIBUTE_BLOCK;
    blocks[d] = (cyclic ? 1 : (sizes[d] + grid[d] - 1) / grid[d]) + extra;
    arguments[d] = extra == 0 ? MPI_DISTRIBUTE_DFLT_DARG : blocks[d];
  }
  const int order = dice.between(0, 1) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
  add_array(
      old, sizes, order, [&](int d, int i) { return i / blocks[d] % grid[d] == place[d]; }, made);
  MPI_Type_create_darray(grid[0] * grid[1], rank, 2, sizes.data(), distributions, arguments, grid.data(), order,
                         old.handle, &made.handle);
}

void make_resized(Dice& dice, const ModelledType& old, ModelledType& made) {
  made.add(old, 0);
  made.resize(dice.between(-9, 9), dice.between(-9, 40));
  MPI_Type_create_resized(old.handle, made.lower(), made.extent(), &made.handle);
}

void make_contiguous(Dice& dice, const ModelledType& old, ModelledType& made) {
  const int count = dice.between(0, 5);
  made.add(old, 0, count);
  if (count == 1) return void(MPI_Type_dup(old.handle, &made.handle));
  MPI_Type_contiguous(count, old.handle, &made.handle);
}

ModelledType any_type(Dice& dice, int depth) {
  if (depth == 0) return any_named(dice);
  constexpr decltype(&make_vector) kMakers[] = {make_vector, make_indexed, make_struct,    make_subarray,
                                                make_darray, make_resized, make_contiguous};
  ModelledType old = any_type(dice, dice.between(0, 3) == 0 ? 0 : depth - 1);
  ModelledType made;
  kMakers[dice.between(0, std::size(kMakers) - 1)](dice, old, made);
  old.free();
  return made;
}

// The ranks share the seeds out.
template <class Check>
void for_many_types(int types, Check check) {
  for (int seed = suite::rank(); seed < types && !testing::Test::HasFailure(); seed += suite::size()) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    ModelledType type = any_type(dice, 3);
    OK(MPI_Type_commit(&type.handle));
    check(dice, type);
    type.free();
  }
}

// Memory that reaches all of some offsets.
struct Arena {
  explicit Arena(const std::vector<MPI_Aint>& offsets) {
    for (const MPI_Aint offset : offsets) reach = std::max(reach, std::abs(offset));
    bytes.resize(2 * reach + 1);
  }
  unsigned char* base() { return bytes.data() + reach; }

  MPI_Aint reach = 0;
  std::vector<unsigned char> bytes;
};

TEST(Typemap, GivesSizeAndBounds) {
  for_many_types(1500, [](Dice& /*dice*/, const ModelledType& type) {
    MPI_Count size = 0;
    MPI_Aint lower = 0;
    MPI_Aint extent = 0;
    OK(MPI_Type_size_c(type.handle, &size));
    EXPECT_EQ(size, static_cast<MPI_Count>(type.offsets(1).size()));
    OK(MPI_Type_get_extent(type.handle, &lower, &extent));
    EXPECT_EQ(lower, type.lower());
    EXPECT_EQ(extent, type.extent());
    OK(MPI_Type_get_true_extent(type.handle, &lower, &extent));
    EXPECT_EQ(lower, type.true_lower());
    EXPECT_EQ(extent, type.true_upper() - type.true_lower());
  });
}

TEST(Typemap, GivesThePackedBytes) {
  for_many_types(800, [](Dice& dice, const ModelledType& type) {
    const int count = dice.between(0, 10);
    const std::vector<MPI_Aint> offsets = type.offsets(count);
    const int size = static_cast<int>(offsets.size());
    Arena source(offsets);
    Arena wanted(offsets);
    Arena unpacked(offsets);
    std::vector<unsigned char> wanted_packed;
    wanted_packed.reserve(size);
    for (const MPI_Aint offset : offsets) {
      wanted_packed.push_back(source.base()[offset] = wanted.base()[offset] = offset % 251 | 1);
    }
    std::vector<unsigned char> packed(size);
    int position = 0;
    OK(MPI_Pack(source.base(), count, type.handle, packed.data(), size, &position, MPI_COMM_SELF));
    EXPECT_EQ(position, size);
    EXPECT_TRUE(packed == wanted_packed);
    position = 0;
    OK(MPI_Unpack(packed.data(), size, &position, unpacked.base(), count, type.handle, MPI_COMM_SELF));
    EXPECT_TRUE(unpacked.bytes == wanted.bytes);

    auto element = wanted_packed.begin();
    for (int i = 0; i < count; ++i) {
      for (const auto& [offset, bytes] : type.elements) std::reverse(element, element + bytes), element += bytes;
    }
    MPI_Aint end = 0;
    OK(MPI_Pack_external("external32", source.base(), count, type.handle, packed.data(), size, &end));
    EXPECT_TRUE(packed == wanted_packed);
    std::ranges::fill(unpacked.bytes, 0);
    end = 0;
    OK(MPI_Unpack_external("external32", packed.data(), size, &end, unpacked.base(), count, type.handle));
    EXPECT_TRUE(unpacked.bytes == wanted.bytes);
  });
}

TEST(Typemap, GivesTheElementsOfAShortMessage) {
  for_many_types(800, [](Dice& dice, const ModelledType& type) {
    if (type.elements.empty()) return;
    const int each = static_cast<int>(type.elements.size());
    const int elements = dice.between(0, 3 * each);
    int wanted_bytes = 0;
    for (int i = 0; i < elements; ++i) wanted_bytes += type.elements[i % each].bytes;
    MPI_Status status;
    int count = 0;
    OK(MPI_Status_set_elements(&status, type.handle, elements));
    OK(MPI_Get_count(&status, MPI_BYTE, &count));
    EXPECT_EQ(count, wanted_bytes);
    OK(MPI_Get_elements(&status, type.handle, &count));
    EXPECT_EQ(count, elements);
    OK(MPI_Get_count(&status, type.handle, &count));
    EXPECT_EQ(count, elements % each == 0 ? elements / each : MPI_UNDEFINED);
    OK(MPI_Status_set_elements(&status, MPI_BYTE, wanted_bytes + 1));
    OK(MPI_Get_elements(&status, type.handle, &count));
    EXPECT_EQ(count, type.elements[elements % each].bytes == 1 ? elements + 1 : MPI_UNDEFINED);
  });
}

}  // namespace
