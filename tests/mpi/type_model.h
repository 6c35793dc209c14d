// Random datatypes, each beside its type map written out as the standard defines it. The choices follow from a seed,
// so all ranks make the same ones.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <random>
#include <vector>

namespace suite {

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  int between(int least, int most) { return least + static_cast<int>(engine_() % (most - least + 1)); }
  std::vector<int> several(int count, int least, int most) {
    std::vector<int> values(count);
    for (int& value : values) value = between(least, most);
    return values;
  }

 private:
  std::mt19937 engine_;
};

struct ModelledType {
  struct Element {
    MPI_Aint offset;
    int bytes;  // also its alignment
  };

  MPI_Datatype handle = MPI_DATATYPE_NULL;
  std::vector<Element> elements;
  std::vector<MPI_Aint> lower_markers;
  std::vector<MPI_Aint> upper_markers;
  std::vector<MPI_Aint> padded_ends;  // of the nested types

  MPI_Aint true_lower() const {
    MPI_Aint least = elements.empty() ? 0 : elements[0].offset;
    for (const Element& element : elements) least = std::min(least, element.offset);
    return least;
  }
  MPI_Aint true_upper() const {
    MPI_Aint most = true_lower();
    for (const Element& element : elements) most = std::max(most, element.offset + element.bytes);
    return most;
  }
  MPI_Aint lower() const { return lower_markers.empty() ? true_lower() : std::ranges::min(lower_markers); }
  MPI_Aint extent() const {
    if (!upper_markers.empty()) return std::ranges::max(upper_markers) - lower();
    int alignment = 1;
    for (const Element& element : elements) alignment = std::max(alignment, element.bytes);
    const MPI_Aint end = padded_ends.empty() ? true_upper() : std::ranges::max(padded_ends);
    return (end - lower() + alignment - 1) / alignment * alignment;
  }
  // Of each byte of `count` items, in order.
  std::vector<MPI_Aint> offsets(int count) const {
    std::vector<MPI_Aint> all;
    const MPI_Aint step = extent();
    for (int i = 0; i < count; ++i) {
      for (const Element& element : elements) {
        for (int byte = 0; byte < element.bytes; ++byte) all.push_back(i * step + element.offset + byte);
      }
    }
    return all;
  }

  void add(const ModelledType& item, MPI_Aint offset, int count = 1) {
    const MPI_Aint step = item.extent();
    for (; count > 0; --count, offset += step) {
      for (const Element& element : item.elements) elements.push_back({element.offset + offset, element.bytes});
      if (!item.elements.empty()) padded_ends.push_back(offset + item.lower() + step);
      for (const MPI_Aint marker : item.lower_markers) lower_markers.push_back(marker + offset);
      for (const MPI_Aint marker : item.upper_markers) upper_markers.push_back(marker + offset);
    }
  }
  void resize(MPI_Aint lower, MPI_Aint extent) {
    lower_markers = {lower};
    upper_markers = {lower + extent};
  }
  void free() {
    int ignored = 0;
    int combiner = 0;
    MPI_Type_get_envelope(handle, &ignored, &ignored, &ignored, &combiner);
    if (combiner != MPI_COMBINER_NAMED) MPI_Type_free(&handle);
  }
};

}  // namespace suite
