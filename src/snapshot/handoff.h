// What the restorer passes to the code in an image. The two may come from different releases, so this is part of the
// image format.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "snapshot/range.h"

namespace belay::snapshot {

struct Move {
  const char* from;
  const char* to;
};

// It lies in the restorer's memory, which the restored code unmaps when it has left the restorer's stack.
struct Handoff {
  Range restorer_program;
  Range restorer_heap;
  std::uintptr_t vdso = 0;  // the running kernel's
  const char* text = nullptr;
  const Move* moves = nullptr;
  std::uint32_t move_count = 0;
  std::int32_t report_fd = -1;
};

static_assert(offsetof(Handoff, vdso) == 32 && offsetof(Handoff, moves) == 48 && offsetof(Handoff, report_fd) == 60,
              "stored images read these");

// Where a path is now. The first move that applies is taken.
inline std::string moved_path(std::span<const Move> moves, const std::string& path) {
  for (const Move& move : moves) {
    const std::string_view from = move.from;
    if (path.starts_with(from) && (path.size() == from.size() || path[from.size()] == '/')) {
      return move.to + path.substr(from.size());
    }
  }
  return path;
}

}  // namespace belay::snapshot
