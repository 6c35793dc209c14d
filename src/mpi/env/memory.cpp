#include "mpi/env/memory.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "arch/cpu.h"
#include "mpi/api.h"
#include "mpi/core/error.h"
#include "mpi/core/gate.h"

namespace belay::mpi {

std::size_t wanted_alignment(const Hints& hints) {
  const std::string* text = hints.find("mpi_minimum_memory_alignment");
  const std::size_t asked = text ? std::strtoull(text->c_str(), nullptr, 10) : 0;
  return std::has_single_bit(asked) ? std::max(asked, arch::kCacheLine) : arch::kCacheLine;
}

void* allocate_for_program(MPI_Aint bytes, std::size_t alignment) {
  if (bytes < 0) error(MPI_ERR_SIZE, "the size is {}; it must not be negative", bytes);
  const Outside outside;
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, std::max<MPI_Aint>(bytes, 1)) != 0)
    error(MPI_ERR_NO_MEM, "cannot allocate {} bytes", bytes);
  return memory;
}

void free_for_program(void* memory) {
  const Outside outside;
  std::free(memory);
}

void api::Alloc_mem(MPI_Aint size, MPI_Info info, void* baseptr) {
  void*& result = required(static_cast<void**>(baseptr), "baseptr");
  result = allocate_for_program(size, wanted_alignment(Hints::of(info)));
}

void api::Free_mem(void* base) { free_for_program(base); }

MPI_Aint api::Aint_add(MPI_Aint base, MPI_Aint disp) {
  return static_cast<MPI_Aint>(static_cast<std::uintptr_t>(base) + static_cast<std::uintptr_t>(disp));
}

MPI_Aint api::Aint_diff(MPI_Aint addr1, MPI_Aint addr2) {
  return static_cast<MPI_Aint>(static_cast<std::uintptr_t>(addr1) - static_cast<std::uintptr_t>(addr2));
}

}  // namespace belay::mpi
