// Keys and values in the order in which they were first set: the contents of an info object, and the hints in effect
// on a communicator, window or file.
#pragma once

#include <mpi.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace belay::mpi {

// The kinds of memory that calls accept. A GPU's is not among them.
inline constexpr std::string_view kMemoryKindsKey = "mpi_memory_alloc_kinds";
inline constexpr std::string_view kMemoryKinds = "mpi,system";

class Hints {
 public:
  struct Pair {
    std::string key;
    std::string value;
  };
  // A hint that some kind of object understands. Without a `preset` it is reported only once given.
  struct Known {
    const char* key;
    const char* preset;
  };

  // The contents of an info argument, which may be MPI_INFO_NULL.
  static const Hints& of(MPI_Info handle);
  // Gives the program a new info object with these contents.
  MPI_Info publish() const;

  // Null if it is not set.
  const std::string* find(std::string_view key) const;
  bool is_true(std::string_view key) const;
  void set(std::string_view key, std::string_view value);
  bool erase(std::string_view key);
  const std::vector<Pair>& pairs() const { return pairs_; }

  // Takes over the known hints among `given`. One with a boolean preset must be a boolean, or it is ignored.
  void adopt(const Hints& given, std::span<const Known> known);
  // These hints, and the presets of those that are not set.
  Hints with_presets(std::span<const Known> known) const;

 private:
  std::vector<Pair> pairs_;
};

}  // namespace belay::mpi
