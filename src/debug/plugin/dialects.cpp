#include <algorithm>

#include "debug/plugin/target.h"

namespace belay::debug::plugin {
namespace {

constexpr NamedHandle kNamedHandles[] = {
#include "debug_named_handles.inc"
};

template <class Predicate>
const NamedHandle* find_named(Predicate fits) {
  const NamedHandle* found = std::ranges::find_if(kNamedHandles, fits);
  return found == std::end(kNamedHandles) ? nullptr : found;
}

}  // namespace

const NamedHandle* named_handle(int standard) {
  return find_named([&](const NamedHandle& each) { return each.standard == standard; });
}

int standard_handle(Address value, bool openmpi, const Fetch& fetch) {
  int standard = static_cast<int>(value);
  if (openmpi) {
    // The program's own are odd; a predefined one points to its standard value.
    if (value & 1) return value >> 1 <= INT32_MAX ? static_cast<int>(value >> 1) : 0;
    return fetch(value, &standard, sizeof standard) && named_handle(standard) ? standard : 0;
  }
  const NamedHandle* named = find_named([&](const NamedHandle& each) { return each.mpich == standard; });
  return named ? named->standard : standard;
}

int standard_handle_of_fortran(ObjectKind kind, int value, bool openmpi) {
  const NamedHandle* named = find_named([&](const NamedHandle& each) {
    return each.kind == kind && (openmpi ? each.openmpi_fortran : each.mpich) == value;
  });
  return named ? named->standard : value;
}

}  // namespace belay::debug::plugin
