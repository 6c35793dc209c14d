#include "abi/fortran/sections.h"

#include <cstring>

namespace belay::abi {
namespace {

constexpr int kMaxRank = 15;

// Calls `visit` with each element of the axes below `axes`, in Fortran's order.
template <class Visit>
void for_each_element(const Descriptor& section, int axes, char* start, const Visit& visit) {
  if (axes == 0) return visit(start);
  for (std::ptrdiff_t i = 0; i < section.extent(axes - 1); ++i)
    for_each_element(section, axes - 1, start + i * section.byte_stride(axes - 1), visit);
}

std::size_t element_count(const Descriptor& section) {
  std::size_t count = 1;
  for (int axis = 0; axis < section.rank; ++axis) count *= section.extent(axis);
  return count;
}

}  // namespace

bool Descriptor::has_no_gaps() const {
  auto expected = static_cast<std::ptrdiff_t>(element_size);
  bool gaps = false;
  for (int axis = 0; axis < rank; ++axis) {
    if (extent(axis) <= 0) return true;  // empty, or of assumed size
    gaps |= extent(axis) > 1 && byte_stride(axis) != expected;
    expected *= extent(axis);
  }
  return !gaps;
}

void PackedSection::pack() {
  const std::size_t size = section_.element_size;
  char* next = copy_ = static_cast<char*>(allocate(element_count(section_), size));
  // Also for a result, of which the call may write only a part.
  for_each_element(section_, section_.rank, section_.base,
                   [&](char* element) { next = static_cast<char*>(mempcpy(next, element, size)); });
}

void PackedSection::unpack() {
  const char* next = copy_;
  const auto put_back = [&](char* element) {
    std::memcpy(element, next, section_.element_size);
    next += section_.element_size;
  };
  if (flow_ != Flow::in) for_each_element(section_, section_.rank, section_.base, put_back);
  std::free(copy_);
}

void TypedSection::describe(const Descriptor& section) {
  const auto item = static_cast<MPI_Datatype>(load_handle(HandleKind::Datatype, datatype_));
  MPI_Count lower = 0;
  MPI_Count extent = 0;
  if (count_ <= 0 || belay_MPI_Type_get_extent_c(item, &lower, &extent) != MPI_SUCCESS) return;
  MPI_Count first = 0;
  MPI_Count length = 0;
  belay_MPI_Type_get_true_extent_c(item, &first, &length);
  const auto element_size = static_cast<MPI_Count>(section.element_size);
  usable_ = extent > 0 && first >= 0 && first + length <= extent && element_size % extent == 0 &&
            count_ <= element_size / extent * static_cast<MPI_Count>(element_count(section));
  if (!usable_) return;

  // Level 0 is an item, level 1 an element, level 2 a column, and so on. The count is a number in that mixed radix.
  MPI_Datatype wholes[kMaxRank + 1] = {item};
  MPI_Count items[kMaxRank + 1] = {1};
  const auto stride = [&](int level) { return level == 0 ? extent : section.byte_stride(level - 1); };
  const int levels = section.rank + 1;
  for (int level = 1; level < levels; ++level) {
    const MPI_Count parts = level == 1 ? element_size / extent : section.extent(level - 2);
    belay_MPI_Type_create_hvector_c(parts, 1, stride(level - 1), wholes[level - 1], &wholes[level]);
    items[level] = items[level - 1] * parts;
  }

  MPI_Datatype pieces[kMaxRank + 1];
  MPI_Aint offsets[kMaxRank + 1];
  int ones[kMaxRank + 1];
  MPI_Aint offset = 0;
  for (int piece = 0; piece < levels; ++piece) {
    const int level = levels - 1 - piece;
    const MPI_Count digit = count_ / items[level];
    belay_MPI_Type_create_hvector_c(digit, 1, stride(level), wholes[level], &pieces[piece]);
    offsets[piece] = offset;
    ones[piece] = 1;
    offset += digit * stride(level);
    count_ %= items[level];
  }
  belay_MPI_Type_create_struct(levels, ones, offsets, pieces, &made_);
  belay_MPI_Type_commit(&made_);
  for (int level = 0; level < levels; ++level) {
    belay_MPI_Type_free(&pieces[level]);
    if (level > 0) belay_MPI_Type_free(&wholes[level]);
  }
  count_ = 1;
  datatype_ = foreign_number(made_);
}

void refuse_section(const char* call, int* ierror) {
  set_ierror(ierror,
             belay_raise(call, MPI_ERR_BUFFER, "this call cannot take this array section; pass a contiguous array"));
}

}  // namespace belay::abi
