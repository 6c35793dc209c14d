#include "transport/shm/ring.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "arch/syscall.h"
#include "arch/timing.h"

namespace belay::transport {
namespace {

// Each look at the reader's counter costs the reader a cache miss, so a full ring is left to drain for a while.
constexpr std::uint64_t kTicksBetweenAsking = 2 * arch::kTicksPerMicrosecond;

// The lines of so short a frame can all be on their way at once.
constexpr std::size_t kLongestShortFrame = 640;
// Longer frames are copied at the memory's full speed anyway, or past the cache.
constexpr std::size_t kLongestPreparedFrame = 1600;

}  // namespace

RingWriter::RingWriter(std::byte* memory, std::size_t bytes, RingProgress* progress)
    : RingEnd(memory, bytes, progress),
      stop_(memory + std::min(bytes, arch::kPageSize)),
      clear_until_(end_),
      held_payload_(bytes / kLine) {}

[[gnu::noinline]] bool RingWriter::find_room(std::size_t bytes) {
  const std::size_t size = end_ - begin_;
  // A ring that outgrows its first page gets the others in one call, which is much cheaper than a fault for each.
  if (!std::exchange(populated_, true)) arch::syscall(SYS_madvise, begin_, size, MADV_POPULATE_WRITE);
  const std::uint64_t behind = position(std::min(at_ + footprint(bytes), end_));  // that line must be free too
  if (behind >= consumed_ + size) {
    if (arch::ticks() - found_full_at_ < kTicksBetweenAsking) return false;
    consumed_ = progress_->consumed.load(std::memory_order_acquire);
  }
  stop_ = begin_ + std::min<std::uint64_t>(consumed_ + size - lap_start_, size);
  if (behind < consumed_ + size) return true;
  found_full_at_ = arch::ticks();
  if (!progress_->writer_waits.load(std::memory_order_relaxed)) progress_->writer_waits.store(true);
  return false;
}

// The next frame is likely to take as much of the ring as the last did.
[[gnu::always_inline]] inline void RingWriter::prepare_for_next(std::size_t length) {
  expected_ = length <= kLongestShortFrame ? length : 0;
  if (length > kLongestPreparedFrame) return;
  const std::size_t ahead = std::max(kLookAhead, length + expected_);
  for (const std::byte* line = at_ + ahead - length + kLine; line <= at_ + ahead && line < stop_; line += kLine) {
    arch::prefetch_for_write(line);
  }
}

[[gnu::noinline]] void RingWriter::commit_with_care(std::uint32_t header, std::size_t bytes) {
  const auto held = [&](const std::byte* line) { return held_payload_.data() + (line - begin_) / kLine; };
  std::byte* const start = at_;
  std::byte* const behind = std::min(start + footprint(bytes), end_);
  std::byte* const next = behind == end_ ? begin_ : behind;
  const bool was_payload = std::exchange(*held(next), 0) != 0;
  if (was_payload) word(next).store(0, std::memory_order_relaxed);
  word(start).store(header, std::memory_order_release);

  const std::size_t length = behind - start;
  std::fill(held(start + kLine), held(behind), 1);
  at_ = next;
  if (behind == end_) {
    begin_lap();
    stop_ = clear_until_ = begin_;
  }
  if (length == kLine && !was_payload) {
    const void* found = std::memchr(held(at_), 1, held(end_) - held(at_));
    clear_until_ = found ? begin_ + (static_cast<const std::uint8_t*>(found) - held(begin_)) * kLine : end_;
  }
  prepare_for_next(length);
}

}  // namespace belay::transport
