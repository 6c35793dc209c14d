// Data representations: the form that elements have in a file.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <span>
#include <string>

#include "mpi/core/callback.h"
#include "mpi/datatype/datatype.h"

namespace belay::mpi {

// The program's side of a file access.
struct UserData {
  UserData(const void* base, MPI_Count count, MPI_Datatype handle)
      : base(const_cast<void*>(base)),
        count(count),
        type(Datatype::committed(handle)),
        memory(checked_buffer(base, count, *type)) {}

  void* base;
  MPI_Count count;
  Ref<const Datatype> type;
  channel::Buffer memory;
};

// Lives for ever. Its functions may call the user's, Outside.
class Representation {
 public:
  // Throws MPI_ERR_UNSUPPORTED_DATAREP.
  static const Representation& named(const char* name);
  static void add(const char* name, Callback read, Callback write, Callback extent, void* state);

  const std::string& name() const { return name_; }
  // Whether elements lie in the file as in memory. The conversions below are for when they do not.
  bool native() const { return form_ == Form::native; }

  Ref<const Datatype> in_file(const Datatype& type) const;
  std::size_t bytes_in_file(const UserData& data) const;
  void encode(const UserData& data, std::span<std::byte> out) const;
  // `in` may be short. Returns how many of the data's packed bytes it filled.
  std::size_t decode(std::span<std::byte> in, const UserData& data) const;

 private:
  enum class Form : std::uint8_t { native, external32, registered };

  Representation(std::string name, Form form) : name_(std::move(name)), form_(form) {}
  static std::vector<const Representation*>& all();
  static const Representation* find(const char* name);

  MPI_Aint width(const Datatype& primitive) const;
  std::size_t call_conversion(const Callback& function, const UserData& data, std::span<std::byte> file) const;

  std::string name_;
  Form form_;
  Callback read_;
  Callback write_;
  Callback extent_;
  void* state_ = nullptr;
};

}  // namespace belay::mpi
