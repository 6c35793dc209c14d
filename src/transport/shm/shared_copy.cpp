#include "transport/shm/shared_copy.h"

#include <sys/uio.h>

#include <algorithm>

#include "arch/syscall.h"

namespace belay::transport {
namespace {

// The first call takes few chunks, since the other side may be back soon. Later ones take enough to hide their cost,
// but still let a checkpoint in.
constexpr std::size_t kFewestChunksPerCall = 2;
constexpr std::size_t kMostChunksPerCall = 32;
constexpr std::size_t kUsualChunk = 32 << 10;

}  // namespace

void SharedCopy::open(std::uintptr_t from, std::byte* to, std::size_t bytes, std::size_t chunk_bytes) {
  if (copied_by_kernel() != 0) {
    copied_by_kernel_.store(0, std::memory_order_relaxed);
    failed_.store(false, std::memory_order_relaxed);
  }
  from_ = from;
  to_ = reinterpret_cast<std::uintptr_t>(to);
  bytes_ = bytes;
  chunk_bytes_ = chunk_bytes;
  unclaimed_.store({0, static_cast<std::uint32_t>((bytes + chunk_bytes - 1) / chunk_bytes)}, std::memory_order_release);
}

SharedCopy::Chunk SharedCopy::chunks(Range range) const {
  const std::size_t offset = range.first * chunk_bytes_;
  return {from_ + offset, to_ + offset, std::min(range.end * chunk_bytes_, bytes_) - offset};
}

std::optional<SharedCopy::Chunk> SharedCopy::claim_first() {
  Range range = unclaimed_.load(std::memory_order_relaxed);
  do {
    if (!has_chunks(range)) return {};
  } while (!unclaimed_.compare_exchange_weak(range, {range.first + 1, range.end}));
  return chunks({range.first, range.first + 1});
}

bool SharedCopy::copy_by_kernel(int other_pid, Transport::Way way) {
  const std::size_t wanted = std::clamp(copied_by_kernel() / kUsualChunk, kFewestChunksPerCall, kMostChunksPerCall);
  Range range = unclaimed_.load(std::memory_order_relaxed);
  std::uint32_t first = 0;
  do {
    if (!has_chunks(range)) return false;
    first = range.end - std::min<std::size_t>(wanted, range.end - range.first);
  } while (!unclaimed_.compare_exchange_weak(range, {range.first, first}));

  const Chunk chunk = chunks({first, range.end});
  const bool reading = way == Transport::Way::from_peer;
  if (!copy_with(other_pid, way, reading ? chunk.to : chunk.from, reading ? chunk.from : chunk.to, chunk.bytes)) {
    failed_.store(true, std::memory_order_relaxed);
  }
  copied_by_kernel_.fetch_add(chunk.bytes, std::memory_order_release);
  return true;
}

bool copy_with(int pid, Transport::Way way, std::uintptr_t here, std::uintptr_t there, std::size_t bytes) {
  const iovec local{reinterpret_cast<void*>(here), bytes};
  const iovec remote{reinterpret_cast<void*>(there), bytes};
  const long call = way == Transport::Way::from_peer ? SYS_process_vm_readv : SYS_process_vm_writev;
  return arch::syscall(call, pid, &local, 1, &remote, 1, 0) == static_cast<long>(bytes);
}

bool can_copy_from(int pid, std::uintptr_t address, std::uint64_t value) {
  std::uint64_t found = ~value;
  return copy_with(pid, Transport::Way::from_peer, reinterpret_cast<std::uintptr_t>(&found), address, sizeof found) &&
         found == value;
}

}  // namespace belay::transport
