#include "mpi/io/representation.h"

#include <strings.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "mpi/api.h"
#include "mpi/core/gate.h"
#include "mpi/datatype/external32.h"
#include "mpi/datatype/recipe.h"

namespace belay::mpi {

std::vector<const Representation*>& Representation::all() {
  static auto* const known = new std::vector<const Representation*>{new Representation("native", Form::native),
                                                                    new Representation("internal", Form::native),
                                                                    new Representation("external32", Form::external32)};
  return *known;
}

const Representation* Representation::find(const char* name) {
  required(name, "datarep");
  // Programs spell the standard names in capitals too.
  for (const Representation* known : all()) {
    if ((known->form_ == Form::registered ? std::strcmp : strcasecmp)(known->name_.c_str(), name) == 0) return known;
  }
  return nullptr;
}

const Representation& Representation::named(const char* name) {
  if (const Representation* found = find(name)) return *found;
  error(MPI_ERR_UNSUPPORTED_DATAREP, "\"{}\" is not native, internal, external32 or a registered representation", name);
}

void Representation::add(const char* name, Callback read, Callback write, Callback extent, void* state) {
  if (find(name)) error(MPI_ERR_DUP_DATAREP, "the data representation \"{}\" exists already", name);
  if (*name == '\0' || std::strlen(name) >= MPI_MAX_DATAREP_STRING) {
    error(MPI_ERR_ARG, "the name of a data representation has 1 to {} characters", MPI_MAX_DATAREP_STRING - 1);
  }
  if (!extent) null_argument("dtype_file_extent_fn");
  auto* added = new Representation(name, Form::registered);
  added->read_ = read;
  added->write_ = write;
  added->extent_ = extent;
  added->state_ = state;
  all().push_back(added);
}

MPI_Aint Representation::width(const Datatype& primitive) const {
  if (form_ == Form::external32) return primitive.definition().external_size;
  MPI_Aint bytes = 0;
  int code = MPI_SUCCESS;
  {
    const Outside outside;
    code = extent_.file_extent(primitive.handle(), &bytes, state_);
  }
  if (code != MPI_SUCCESS || bytes <= 0) {
    error(MPI_ERR_CONVERSION, "the extent function of \"{}\" gave no extent for {}", name_, primitive.label);
  }
  return bytes;
}

Ref<const Datatype> Representation::in_file(const Datatype& type) const {
  if (native()) return type;
  return with_widths(type, [this](const Datatype& primitive) { return width(primitive); });
}

std::size_t Representation::bytes_in_file(const UserData& data) const {
  if (native()) return data.memory.bytes;
  const Datatype& type = *data.type;
  return checked_product(data.count,
                         form_ == Form::external32 ? type.definition().external_size : in_file(type)->size());
}

// Converts as many primitives as `file` holds, in as few calls as the function's count allows.
std::size_t Representation::call_conversion(const Callback& function, const UserData& data,
                                            std::span<std::byte> file) const {
  MPI_Count converted = 0;
  MPI_Count pending = 0;
  std::size_t converted_bytes = 0;
  std::size_t file_bytes = 0;
  std::size_t memory_bytes = 0;
  const auto convert_pending = [&] {
    const Outside outside;
    const int code =
        function.convert(data.base, data.type->handle(), pending, &file[converted_bytes], converted, state_);
    if (code != MPI_SUCCESS) error(MPI_ERR_CONVERSION, "a conversion function of \"{}\" returned {}", name_, code);
    converted += std::exchange(pending, 0);
    converted_bytes = file_bytes;
  };
  std::map<const Datatype*, MPI_Aint> widths;
  for_each_primitive(*data.type, data.count, [&](const Datatype& primitive, MPI_Count count) {
    MPI_Aint& each = widths[&primitive];
    if (each == 0) each = width(primitive);
    while (count > 0) {
      if (pending == function.max_count()) convert_pending();
      const MPI_Count room = static_cast<MPI_Count>(file.size() - file_bytes) / each;
      const MPI_Count taken = std::min({count, room, function.max_count() - pending});
      if (taken == 0) return false;
      count -= taken;
      pending += taken;
      file_bytes += taken * each;
      memory_bytes += taken * primitive.size();
    }
    return true;
  });
  if (pending > 0) convert_pending();
  return memory_bytes;
}

void Representation::encode(const UserData& data, std::span<std::byte> out) const {
  if (form_ == Form::external32) return to_external32(data.memory, *data.type, out.data());
  std::ranges::fill(out, std::byte{});
  if (!write_) return copy(data.memory, channel::Buffer::of(out.data(), out.size()));
  call_conversion(write_, data, out);
}

std::size_t Representation::decode(std::span<std::byte> in, const UserData& data) const {
  if (form_ == Form::external32) return from_external32(in, data.memory, *data.type);
  if (read_) return call_conversion(read_, data, in);
  copy(channel::Buffer::of(in.data(), in.size()), data.memory);
  return std::min(in.size(), data.memory.bytes);
}

void api::Register_datarep(const char* datarep, Callback read_conversion_fn, Callback write_conversion_fn,
                           Callback dtype_file_extent_fn, void* extra_state) {
  Representation::add(datarep, read_conversion_fn, write_conversion_fn, dtype_file_extent_fn, extra_state);
}

}  // namespace belay::mpi
