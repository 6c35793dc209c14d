// What a program caches on a communicator, datatype or window. The user's copy and delete functions run outside the
// gate and may call MPI, even on the same object; one that fails makes the call throw its code.
#pragma once

#include <mpi.h>

#include <forward_list>

#include "mpi/core/callback.h"
#include "mpi/core/object.h"

namespace belay::mpi {

// The bodies of MPI_X_create_keyval and MPI_X_free_keyval.
void create_keyval(Kind kind, Callback copy, Callback destroy, int* keyval, void* state);
void free_keyval(Kind kind, int* keyval);

class Keyval;

// `owner` is the handle of the object that has these attributes.
class Attributes {
 public:
  Attributes() = default;
  Attributes(const Attributes&) = delete;
  ~Attributes();

  void set(CallbackObject owner, int keyval, AttributeValue value);
  // Null if it is not set.
  const AttributeValue* find(CallbackObject owner, int keyval) const;
  void erase(CallbackObject owner, int keyval);

  // For a duplicate of the owner. If a copy function fails, deletes again what was copied.
  void copy_to(CallbackObject owner, Attributes& copy, CallbackObject copy_owner) const {
    if (!entries_.empty()) copy_all(owner, copy, copy_owner);
  }
  // For when the program frees the owner, while its handle is still valid. The newest goes first.
  void clear(CallbackObject owner) {
    while (!entries_.empty()) remove(owner, *entries_.front().keyval);
  }

 private:
  struct Entry {
    Keyval* keyval;  // counts as a reference
    AttributeValue value;
    mutable bool leaving = false;  // its delete function is running
  };

  const Entry* entry_of(const Keyval& keyval) const;
  void add(Keyval& keyval, AttributeValue value);
  void remove(CallbackObject owner, Keyval& keyval);
  void copy_all(CallbackObject owner, Attributes& copy, CallbackObject copy_owner) const;

  std::forward_list<Entry> entries_;  // newest first
};

// The outputs of MPI_X_get_attr, in C and in Fortran.
void report_attribute(const AttributeValue* found, void* value, int* flag);
void report_attribute_fortran(const AttributeValue* found, MPI_Aint* value, int* flag);

}  // namespace belay::mpi
