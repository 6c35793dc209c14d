// The hints that a file understands. The names are the standard's and ROMIO's, which programs already pass.
#pragma once

#include <cstddef>
#include <cstdint>

#include "mpi/info/hints.h"

namespace belay::mpi {

enum class Choice : std::uint8_t { automatic, enable, disable };

// How one direction of access works.
struct AccessSettings {
  Choice sieving = Choice::automatic;
  std::size_t sieve_bytes = 512 << 10;
  Choice aggregation = Choice::automatic;
};

class FileSettings {
 public:
  // Values that make no sense are ignored, as hints may be.
  void adopt(const Hints& given);
  Hints in_effect() const;

  AccessSettings reading;
  AccessSettings writing;
  std::size_t aggregators = 1;
  std::size_t window_bytes = 1 << 20;
  unsigned permissions = 0666;

 private:
  Hints others_;
};

}  // namespace belay::mpi
