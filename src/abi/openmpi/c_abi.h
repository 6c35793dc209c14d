// The C ABI of Open MPI 4 and 5. A handle is a pointer.
//
// A predefined one is the address of an exported object, which the loader may have copied into the program; so the
// object holds its own standard handle. A user's handle points nowhere: it is odd, with the number in its other bits.
#pragma once

#include "abi/skin/skin.h"

#pragma GCC visibility push(hidden)
namespace belay::abi {

struct PredefinedObject {
  int standard;
};
using Handle = PredefinedObject*;
using FileHandle = Handle;

// By standard value. Generated, and exported for the C++ library.
extern __attribute__((visibility("default")))
const Handle kPredefinedObjects[kPredefinedHandles] asm("belay_openmpi_objects");

// The same objects as a hash set with linear probing, which c_symbols.cpp fills. A handle is followed only if it is in
// here, since one that a call ignores may be uninitialised.
inline constexpr int kObjectSlotBits = 10;
extern __attribute__((visibility("default"))) Handle object_slots[1 << kObjectSlotBits] asm("belay_openmpi_slots");

// The object's slot, or the empty one where it would be.
inline Handle& slot_of(Handle object) {
  std::size_t at = reinterpret_cast<std::uintptr_t>(object) * 0x9e3779b97f4a7c15 >> (64 - kObjectSlotBits);
  while (object_slots[at] != object && object_slots[at]) [[unlikely]] at = (at + 1) % std::size(object_slots);
  return object_slots[at];
}

inline void* load_handle(HandleKind, Handle handle) {
  const auto bits = reinterpret_cast<std::uintptr_t>(handle);
  if (bits & 1) return reinterpret_cast<void*>(bits >> 1);
  return slot_of(handle) ? handle_of(handle->standard) : nullptr;
}

inline void store_handle(const void* standard, Handle& handle) {
  const auto number = reinterpret_cast<std::uintptr_t>(standard);
  handle = number < kPredefinedHandles ? kPredefinedObjects[number] : reinterpret_cast<Handle>(number << 1 | 1);
}

template <class Count, class Function>
mpi::Callback skin_callback(Function* function) {
  return c_callback<SkinAbi<Handle>, Count>(function);
}

inline constexpr std::intptr_t kUnweighted = 2;
inline constexpr std::intptr_t kWeightsEmpty = 3;

inline void* standard_buffer(const void* buffer) { return const_cast<void*>(buffer); }
inline void* foreign_address(void* address) { return address; }
inline int* status_or_null(int* status) { return status; }
inline int* standard_weights(const int* weights) {
  const auto value = reinterpret_cast<std::intptr_t>(weights);
  return value == kUnweighted ? MPI_UNWEIGHTED : value == kWeightsEmpty ? MPI_WEIGHTS_EMPTY : const_cast<int*>(weights);
}

}  // namespace belay::abi
#pragma GCC visibility pop
