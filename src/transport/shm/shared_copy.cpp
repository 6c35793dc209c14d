#include "transport/shm/shared_copy.h"

#include <sys/uio.h>

#include <algorithm>

#include "arch/syscall.h"

namespace belay::transport {
namespace {

// Long enough to hide the system call, short enough to even out the shares and to let a checkpoint in soon.
constexpr std::size_t kLongestChunk = 1 << 20;

bool copy_between(long call, int pid, std::uintptr_t local, std::uintptr_t remote, std::size_t bytes) {
  const iovec here{reinterpret_cast<void*>(local), bytes};
  const iovec there{reinterpret_cast<void*>(remote), bytes};
  return arch::syscall(call, pid, &here, 1, &there, 1, 0) == static_cast<long>(bytes);
}

}  // namespace

void SharedCopy::open(std::uintptr_t from, std::byte* to, std::size_t bytes) {
  from_ = from;
  to_ = reinterpret_cast<std::uintptr_t>(to);
  bytes_ = bytes;
  const std::size_t pairs = (bytes + 2 * kLongestChunk - 1) / (2 * kLongestChunk);
  chunk_bytes_ = (bytes / (2 * pairs) + arch::kCacheLine) & ~(arch::kCacheLine - 1);
  chunks_ = (bytes + chunk_bytes_ - 1) / chunk_bytes_;
  copied_.store(0, std::memory_order_relaxed);
  failed_.store(false, std::memory_order_relaxed);
  unclaimed_.store({0, chunks_}, std::memory_order_release);
}

bool SharedCopy::read_chunk(int sender_pid) { return copy_chunk(sender_pid, true); }
bool SharedCopy::write_chunk(int receiver_pid) { return copy_chunk(receiver_pid, false); }

bool SharedCopy::copy_chunk(int pid, bool reading) {
  Range range = unclaimed_.load(std::memory_order_relaxed);
  do {
    if (!has_chunks(range)) return false;
  } while (!unclaimed_.compare_exchange_weak(
      range, reading ? Range{range.first + 1, range.end} : Range{range.first, range.end - 1}));

  const std::size_t offset = (reading ? range.first : range.end - 1) * chunk_bytes_;
  const std::size_t bytes = std::min(chunk_bytes_, bytes_ - offset);
  const bool copied = reading ? copy_between(SYS_process_vm_readv, pid, to_ + offset, from_ + offset, bytes)
                              : copy_between(SYS_process_vm_writev, pid, from_ + offset, to_ + offset, bytes);
  if (!copied) failed_.store(true, std::memory_order_relaxed);
  copied_.fetch_add(1, std::memory_order_release);
  return true;
}

bool copy_with(int pid, bool reading, std::byte* here, std::uintptr_t there, std::size_t bytes) {
  const long call = reading ? SYS_process_vm_readv : SYS_process_vm_writev;
  return copy_between(call, pid, reinterpret_cast<std::uintptr_t>(here), there, bytes);
}

bool can_copy_from(int pid, std::uintptr_t address, std::uint64_t value) {
  std::uint64_t found = ~value;
  return copy_between(SYS_process_vm_readv, pid, reinterpret_cast<std::uintptr_t>(&found), address, sizeof found) &&
         found == value;
}

}  // namespace belay::transport
