// Decides what becomes of each mapping.
//
// The restorer knows private mappings only. A shared one is saved as private memory, and the restored process copies
// that into the file and maps the file in its place.
#pragma once

#include <span>
#include <vector>

#include "snapshot/descriptors/resource.h"
#include "snapshot/heap/heap.h"

namespace belay::snapshot {

struct Area {
  enum class Kind : std::uint8_t {
    kAnonymous,  // its touched pages are saved
    kFile,       // its changed pages are saved, and the file is kept or relied on
    kCopied,     // all its pages are saved, as if it were anonymous
    kChanging,   // the same, but a clone does not freeze it
    kReserved,   // only its addresses are kept
    kBlank,      // anonymous, and none of its pages is saved
    kVdso,
  };
  Mapping mapping;
  Kind kind;
};

struct SurveyOptions {
  std::span<const Range> reserved;
  std::span<const Range> absent;
  std::span<const Range> blank;
  std::span<const OpenFile> written_files;
};

// During a Pause, with the heap diverted to `scratch`, whose own memory is left out. Throws a Failure that names a
// mapping which cannot be saved.
std::vector<Area> survey_memory(const SurveyOptions& options, const heap::Scratch& scratch);

// Those of the mappings that are to be shared again.
std::vector<Mapping> shared_mappings(std::span<const Area> areas, std::span<const Range> views);
void restore_shared_mapping(const Mapping& mapping, Reopening& reopening);

}  // namespace belay::snapshot
