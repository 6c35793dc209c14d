// The standard's portable representation: big-endian IEEE numbers of fixed sizes, with no padding. A long or a wchar_t
// is narrower there and loses its high bytes.
#pragma once

#include <cstddef>
#include <span>

#include "mpi/datatype/datatype.h"

namespace belay::mpi {

// `memory` is a buffer of `type`. `out` takes the external_size of each item.
void to_external32(const channel::Buffer& memory, const Datatype& type, std::byte* out);
// Stops when either side has no whole primitive left. Returns how many bytes of `memory` it filled.
std::size_t from_external32(std::span<const std::byte> in, const channel::Buffer& memory, const Datatype& type);

}  // namespace belay::mpi
