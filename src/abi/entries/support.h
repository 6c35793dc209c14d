// What the generated entry points of libbelay are made of.
#pragma once

#include <climits>

#include "abi/entries.h"
#include "abi/entries/extensions.h"
#include "mpi/api.h"
#include "mpi/core/entry.h"

namespace belay::mpi {

// An Entry that is not inlined, which keeps hundreds of rarely called entry points small and quick to compile.
class ColdEntry {
 public:
  ColdEntry(const char* call, Allowed allowed);
  ~ColdEntry();

 private:
  Entry entry_;
};

// Lets the core write a 64-bit result for a caller who passed an int.
class WideResult {
 public:
  explicit WideResult(int* narrow) : narrow_(narrow), wide_(narrow ? *narrow : 0) {}
  WideResult(const WideResult&) = delete;
  ~WideResult() {
    if (narrow_) *narrow_ = wide_ < INT_MIN || wide_ > INT_MAX ? MPI_UNDEFINED : static_cast<int>(wide_);
  }
  operator MPI_Count*() { return narrow_ ? &wide_ : nullptr; }

 private:
  int* narrow_;
  MPI_Count wide_;
};

[[noreturn]] void refuse_dynamic_processes();

// The tool interface has no error handlers. Takes `error` over.
int tool_error_code(Error* error);

}  // namespace belay::mpi
