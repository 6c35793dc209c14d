// Arguments that pass by reference. A binding wraps each in a temporary that holds its translation for the length of
// the call, and whose destructor writes back what the core set:
//
//   belay_MPI_Wait(Cell(HandleCodec<int>{HandleKind::Request}, request, Flow::inout).get(), ...)
//
// Null pointers stay null, so that the core can report them. A codec says how one element is translated.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <span>

#include "abi/binding/dialect.h"

#pragma GCC visibility push(hidden)
namespace belay::abi {

enum class Flow { in, out, inout };

template <class Handle>
struct HandleCodec {
  using Foreign = Handle;
  using Standard = void*;
  static Standard unset() { return nullptr; }
  static int stride() { return 1; }
  Standard load(const Foreign* foreign) const { return load_handle(kind, *foreign); }
  static void store(Standard standard, Foreign* foreign) {
    if (!standard) return;
    Foreign value;
    store_handle(standard, value);
    if (*foreign != value) *foreign = value;  // it may be one of Fortran's read-only constants
  }
  HandleKind kind;
};

// A request that a call may finish. Nothing else that a call does changes a request's handle.
template <class Handle>
struct PendingCodec : HandleCodec<Handle> {
  static void store(void* standard, Handle* foreign) {
    if (standard == MPI_REQUEST_NULL) HandleCodec<Handle>::store(MPI_REQUEST_NULL, foreign);
  }
};

struct ValueCodec {
  using Foreign = int;
  using Standard = int;
  static int unset() { return kUnset; }
  static int stride() { return 1; }
  int load(const int* foreign) const { return standard_value(family, *foreign); }
  void store(int standard, int* foreign) const {
    if (standard != kUnset) *foreign = foreign_value(family, standard);
  }
  Family family;
};

struct StatusCodec {
  using Foreign = int;
  using Standard = MPI_Status;
  static MPI_Status unset() { return {kUnset, kUnset, kUnset, {kUnset, kUnset, kUnset, kUnset, kUnset}}; }
  static int stride() { return kDialect.limits.f_status_size; }
  static MPI_Status load(const int* foreign) { return load_status(foreign); }
  static void store(const MPI_Status& standard, int* foreign) { store_status(standard, foreign); }
};

struct StatusWithErrorCodec : StatusCodec {
  static MPI_Status load(const int* foreign) { return load_status_with_error(foreign); }
};

template <class Codec>
class Cell {
 public:
  using Foreign = typename Codec::Foreign;

  Cell(Codec codec, Foreign* foreign, Flow flow)
      : codec_(codec),
        foreign_(foreign),
        flow_(flow),
        value_(foreign && flow != Flow::out ? codec.load(foreign) : codec.unset()) {}
  Cell(const Cell&) = delete;
  ~Cell() {
    if (foreign_ && flow_ != Flow::in) codec_.store(value_, foreign_);
  }
  typename Codec::Standard* get() { return foreign_ ? &value_ : nullptr; }

 private:
  Codec codec_;
  Foreign* foreign_;
  Flow flow_;
  typename Codec::Standard value_;
};

// Ends the job with a message if there is no memory.
void* allocate(std::size_t count, std::size_t size);

// Room for `count` elements: on the stack for the usual few, so that small calls do not allocate.
template <class T, std::size_t kUsual>
class Scratch {
 public:
  explicit Scratch(std::size_t count) : data_(count <= kUsual ? local_ : static_cast<T*>(allocate(count, sizeof(T)))) {}
  Scratch(const Scratch&) = delete;
  ~Scratch() {
    if (data_ != local_) std::free(data_);
  }
  T* data() { return data_; }

 private:
  T* data_;
  T local_[kUsual];
};

template <class Codec>
class Cells {
 public:
  using Foreign = typename Codec::Foreign;

  Cells(Codec codec, Foreign* foreign, MPI_Count count, Flow flow)
      : codec_(codec), foreign_(foreign), count_(foreign && count > 0 ? count : 0), flow_(flow), values_(count_) {
    for (auto& value : values()) {
      value = flow == Flow::out ? codec.unset() : codec.load(foreign);
      foreign += codec.stride();
    }
  }
  ~Cells() {
    if (flow_ == Flow::in) return;
    Foreign* foreign = foreign_;
    for (const auto& value : values()) {
      codec_.store(value, foreign);
      foreign += codec_.stride();
    }
  }
  typename Codec::Standard* get() { return foreign_ ? values_.data() : nullptr; }

 private:
  std::span<typename Codec::Standard> values() { return {values_.data(), count_}; }

  Codec codec_;
  Foreign* foreign_;
  std::size_t count_;
  Flow flow_;
  Scratch<typename Codec::Standard, 64> values_;
};

// A buffer for a string result, of at least two bytes, starts out with a text that is no UTF-8.
inline void mark_unwritten(char* text) {
  text[0] = '\xff';
  text[1] = '\0';
}
inline bool is_unwritten(const char* text) { return text[0] == '\xff' && text[1] == '\0'; }

// The lengths of a collective's arrays. They are 0 for an invalid communicator, which the call itself then reports.
int peers(void* comm);
int in_neighbors(void* comm);
int out_neighbors(void* comm);

}  // namespace belay::abi
#pragma GCC visibility pop
