// The part of a file that one rank sees. Positions count the visible bytes; offsets count all bytes of the file. The
// filetype is never flattened: both directions are worked out from its pattern.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>

#include "mpi/datatype/datatype.h"
#include "mpi/io/representation.h"

namespace belay::mpi {

// A range of positions.
struct Stretch {
  std::size_t position = 0;
  std::size_t bytes = 0;

  std::size_t end() const { return position + bytes; }
};

class View {
 public:
  // The whole file, as bytes.
  View();
  View(MPI_Offset displacement, const Datatype& etype, const Datatype& filetype, const Representation& representation);

  MPI_Offset displacement() const { return displacement_; }
  const Datatype& etype() const { return *etype_; }
  const Datatype& filetype() const { return *filetype_; }
  const Representation& representation() const { return *representation_; }

  // From positions to offsets, for any range.
  const Pattern& pattern() const { return pattern_; }
  bool empty() const { return pattern_.count == 0; }
  bool has_gaps() const { return !pattern_.is_run(); }
  // Whether offsets rise with positions. A view for reading may repeat bytes, and the tiles of any may interleave.
  bool ascending() const { return ascending_; }
  std::size_t mean_run() const { return mean_run_; }
  // About how many runs so many bytes fall into.
  std::size_t runs_in(std::size_t bytes) const { return bytes / mean_run_ + 1; }

  // Throws if the filetype goes back or repeats bytes.
  void check_writable() const;

  // Throws for a negative count of etypes.
  std::size_t position_of(MPI_Offset etypes) const;
  // Rounded up.
  MPI_Offset etypes_before(std::size_t position) const { return (position + etype_bytes_ - 1) / etype_bytes_; }
  // Throws if it lies beyond what a file can hold. An empty view has room for nothing.
  Stretch stretch(std::size_t position, std::size_t bytes) const;
  std::int64_t offset_of(std::size_t position) const;
  // The position that follows the last visible byte of a file of that size.
  std::size_t position_of_end(std::int64_t file_size) const;

  // From the first byte of a stretch to its last.
  Run span_of(Stretch stretch) const;
  // The part of a stretch that lies in a span. For ascending views.
  Stretch within(Stretch stretch, Run span) const;

 private:
  std::size_t first_at_or_after(std::int64_t offset, Stretch among) const;

  MPI_Offset displacement_;
  Ref<const Datatype> etype_;
  Ref<const Datatype> filetype_;
  const Representation* representation_;
  Ref<const Datatype> tile_;  // the filetype as it lies in the file
  Pattern pattern_;
  std::size_t etype_bytes_;
  std::size_t mean_run_ = SIZE_MAX;
  bool ascending_ = true;
};

}  // namespace belay::mpi
