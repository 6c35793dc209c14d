// A dialect is an ABI's numbers: of its handles where they are integers, its constants, and its status layout.
//
// Each library of bindings links one dialect, whose tables the build generates from constants.txt. Code that needs no
// more than this header, as the Fortran bindings do, is therefore compiled once for all ABIs. Only the bindings of the
// message path are compiled along with the tables, which turns most of their look-ups into constants.
#pragma once

#include <mpi.h>

#include <climits>
#include <cstdint>
#include <cstring>

#include "abi/binding/numbers.h"
#include "abi/families.h"

#pragma GCC visibility push(hidden)
namespace belay::abi {

struct ValuePair {
  int standard;
  int foreign;
};
struct FamilyTable {
  const ValuePair* first;
  const ValuePair* last;
  const ValuePair* begin() const { return first; }
  const ValuePair* end() const { return last; }
};

struct HandleSlot {
  int foreign;
  std::int16_t standard;
  std::int16_t kind;
};
inline constexpr int kHandleSlotBits = 10;
inline constexpr int kPredefinedHandles = 0x300;

// What -1 to -4 become. Every ABI has its special ranks and tags among those.
inline constexpr unsigned kWildcards = 4;
struct Wildcards {
  int ranks[kWildcards];
  int tags[kWildcards];
};
inline constexpr int kNoSuchValue = MPI_UNDEFINED + 1;

enum class Abi { standard, mpich, openmpi };

struct Dialect {
  Abi abi;
  Limits limits;
  Wildcards standard_wildcards, foreign_wildcards;
  std::uint32_t hash_factor;  // one under which no two predefined handles share a slot
  HandleSlot slots[1 << kHandleSlotBits];
  int handles[kPredefinedHandles];  // by standard value
  const FamilyTable* families;
};
extern const Dialect kDialect;

// --- Handles. The user's have the same number in every dialect. An invalid one becomes null, which the core rejects.

inline void* load_handle(HandleKind kind, int foreign) {
  if (kind == HandleKind::Request) {  // they come in long arrays, and only one is predefined
    if (foreign == kDialect.handles[number_of(MPI_REQUEST_NULL)]) return MPI_REQUEST_NULL;
    return foreign >= kFirstUserHandle ? handle_of(foreign) : nullptr;
  }
  const std::uint32_t key = static_cast<std::uint32_t>(foreign) + (static_cast<std::uint32_t>(kind) << 16);
  const HandleSlot& slot = kDialect.slots[key * kDialect.hash_factor >> (32 - kHandleSlotBits)];
  if (slot.foreign == foreign && slot.kind == static_cast<int>(kind)) return handle_of(slot.standard);
  return foreign >= kFirstUserHandle ? handle_of(foreign) : nullptr;
}

inline int foreign_number(const void* standard) {
  const int number = number_of(standard);
  return number >= 0 && number < kPredefinedHandles ? kDialect.handles[number] : number;
}

inline void store_handle(const void* standard, int& foreign) { foreign = foreign_number(standard); }

// --- Constants. What is none passes unchanged, unless it would then be taken for one.

int lookup_standard(Family family, int foreign);
int lookup_foreign(Family family, int standard);

// Ranks, tags and success are on the message path, and need no search.
inline int translate_value(Family family, int value, const Wildcards& wildcards, int (*lookup)(Family, int)) {
  if (family != Family::rank && family != Family::tag)
    return family == Family::error && value == MPI_SUCCESS ? value : lookup(family, value);
  const unsigned index = ~value;  // -1 is the first
  if (index >= kWildcards) [[likely]]
    return value;
  return family == Family::rank ? wildcards.ranks[index] : wildcards.tags[index];
}
inline int standard_value(Family family, int foreign) {
  return translate_value(family, foreign, kDialect.standard_wildcards, lookup_standard);
}
inline int foreign_value(Family family, int standard) {
  return translate_value(family, standard, kDialect.foreign_wildcards, lookup_foreign);
}
inline int foreign_error(int standard) { return foreign_value(Family::error, standard); }

MPI_Offset standard_displacement(MPI_Offset foreign);
extern const MPI_Offset kDisplacementCurrent;

// --- Statuses, which are arrays of ints in C and Fortran alike.

// In a field that the core has not written.
inline constexpr int kUnset = INT_MIN;

struct Transfer {
  std::uint64_t bytes;
  bool cancelled;
};
// The private part of a standard status.
enum StatusField { kBytesLow, kBytesHigh, kCancelled };
inline Transfer transfer_of(const MPI_Status& status) {
  const int* fields = status.MPI_internal;
  const std::uint64_t bytes =
      static_cast<std::uint64_t>(fields[kBytesHigh]) << 32 | static_cast<std::uint32_t>(fields[kBytesLow]);
  return {fields[kBytesHigh] == kUnset ? 0 : bytes, fields[kCancelled] != kUnset && fields[kCancelled]};
}
inline void set_transfer(Transfer transfer, MPI_Status& status) {
  status.MPI_internal[kBytesLow] = static_cast<int>(transfer.bytes);
  status.MPI_internal[kBytesHigh] = static_cast<int>(transfer.bytes >> 32);
  status.MPI_internal[kCancelled] = transfer.cancelled;
}

// That of a foreign one. MPICH's begins with the low half of the byte count, then the high half shifted over the
// cancelled bit. Open MPI's ends with the cancelled flag and a size_t, which in Fortran is not aligned.
inline Transfer load_transfer(const int* status) {
  if (kDialect.abi == Abi::standard) return transfer_of(*reinterpret_cast<const MPI_Status*>(status));
  if (kDialect.abi == Abi::mpich) {
    const auto high = static_cast<std::uint32_t>(status[1]);
    return {std::uint64_t{high >> 1} << 32 | static_cast<std::uint32_t>(status[0]), (high & 1) != 0};
  }
  Transfer transfer = {0, status[3] != 0};
  std::memcpy(&transfer.bytes, status + 4, sizeof transfer.bytes);
  return transfer;
}

inline void store_transfer(Transfer transfer, int* status) {
  if (kDialect.abi == Abi::standard) return set_transfer(transfer, *reinterpret_cast<MPI_Status*>(status));
  if (kDialect.abi == Abi::mpich) {
    status[0] = static_cast<int>(transfer.bytes);
    status[1] = static_cast<int>(transfer.bytes >> 32 << 1 | transfer.cancelled);
    return;
  }
  status[3] = transfer.cancelled;
  std::memcpy(status + 4, &transfer.bytes, sizeof transfer.bytes);
}

// MPI_ERROR stays kUnset: it mostly holds garbage, and translating that takes a search.
inline MPI_Status load_status(const int* foreign) {
  const Limits& layout = kDialect.limits;
  MPI_Status status = {standard_value(Family::rank, foreign[layout.f_source]),
                       standard_value(Family::tag, foreign[layout.f_tag]), kUnset};
  set_transfer(load_transfer(foreign), status);
  return status;
}
MPI_Status load_status_with_error(const int* foreign);
// Leaves alone the fields that are kUnset.
inline void store_status(const MPI_Status& standard, int* foreign) {
  const Limits& layout = kDialect.limits;
  if (standard.MPI_SOURCE != kUnset) [[likely]]
    foreign[layout.f_source] = foreign_value(Family::rank, standard.MPI_SOURCE);
  if (standard.MPI_TAG != kUnset) [[likely]]
    foreign[layout.f_tag] = foreign_value(Family::tag, standard.MPI_TAG);
  if (standard.MPI_ERROR != kUnset) foreign[layout.f_error] = foreign_error(standard.MPI_ERROR);
  if (standard.MPI_internal[kBytesHigh] != kUnset || standard.MPI_internal[kCancelled] != kUnset) [[likely]]
    store_transfer(transfer_of(standard), foreign);
}

// Lets a user's function fill in a status.
template <class Fill>
int with_foreign_status(MPI_Status& status, const Fill& fill) {
  alignas(MPI_Count) int foreign[MPI_F_STATUS_SIZE] = {};
  store_status(status, foreign);
  const int code = fill(foreign);
  status = load_status_with_error(foreign);
  return code;
}
// MPI_Status_c2f and its kin. Returns the dialect's error code.
int copy_status(const int* from, int* to);

}  // namespace belay::abi
#pragma GCC visibility pop
