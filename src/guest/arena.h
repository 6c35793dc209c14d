// The guest's memory: the system calls of these names, confined to the arena. Addresses that are only hints are
// ignored. Each returns what the kernel would, and needs records_lock. All may run in the guest.
//
// Nothing here is inherited by a fork or a clone. That spares a checkpoint the guest's page tables, and keeps
// copy-on-write away from pages that a network card has pinned.
#pragma once

#include <cstddef>
#include <cstdint>

namespace belay::guest::arena {

// Maps the arena's own table. Returns 0, or minus the error number.
long open();
void unmap_all();
void forget();

long mmap(std::uintptr_t address, std::size_t bytes, int protection, int flags, int fd, long offset);
long munmap(std::uintptr_t address, std::size_t bytes);
long mremap(std::uintptr_t address, std::size_t bytes, std::size_t new_bytes, int flags, std::uintptr_t target);
long brk(std::uintptr_t end);
long shmat(int segment, std::uintptr_t address, int flags);
long shmdt(std::uintptr_t address);

// Zeroed, writable pages; or null.
std::byte* allocate(std::size_t bytes);

}  // namespace belay::guest::arena
