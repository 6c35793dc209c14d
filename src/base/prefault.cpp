#include "base/prefault.h"

#include <sys/mman.h>

#include "arch/syscall.h"
#include "arch/timing.h"

namespace belay {

void Prefaulter::fill(std::uintptr_t begin, std::size_t bytes) {
  constexpr std::size_t kPiece = 2 << 20;
  constexpr std::uint64_t kFading = 64;  // the slower size gets another turn after about so many pieces
  for (std::uintptr_t piece = (begin + kPiece - 1) / kPiece * kPiece; piece + kPiece <= begin + bytes;
       piece += kPiece) {
    const bool huge = huge_ticks_ <= small_ticks_;
    std::uint64_t& chosen = huge ? huge_ticks_ : small_ticks_;
    std::uint64_t& other = huge ? small_ticks_ : huge_ticks_;
    // For the whole range, which must stay one mapping.
    arch::syscall(SYS_madvise, begin, bytes, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    const std::uint64_t start = arch::ticks();
    if (arch::syscall(SYS_madvise, piece, kPiece, MADV_POPULATE_WRITE) != 0) break;
    const std::uint64_t took = arch::ticks() - start;
    chosen = chosen == 0 ? took : (chosen + took) / 2;
    other -= other / kFading;
  }
  arch::syscall(SYS_madvise, begin, bytes, MADV_HUGEPAGE);
}

}  // namespace belay
