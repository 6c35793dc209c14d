// MPI_Pack and its kin.
#include <string_view>

#include "mpi/api.h"
#include "mpi/comm/comm.h"
#include "mpi/datatype/datatype.h"
#include "mpi/datatype/external32.h"

namespace belay::mpi {
namespace {

// Moves `*position` on by `bytes`, and returns where they lie.
std::byte* claim_packed(const void* buffer, MPI_Count size, MPI_Count* position, MPI_Count bytes) {
  const MPI_Count start = required(position, "position");
  if (size < 0) error(MPI_ERR_COUNT, "the packed buffer's size is {}; it must not be negative", size);
  if (start < 0) error(MPI_ERR_ARG, "the position is {}; it must not be negative", start);
  if (bytes == 0) return nullptr;
  if (!buffer) error(MPI_ERR_ARG, "the packed buffer is null");
  if (bytes > size - start) {
    error(MPI_ERR_TRUNCATE, "{} bytes from position {} do not fit in a packed buffer of {}", bytes, start, size);
  }
  *position += bytes;
  return static_cast<std::byte*>(const_cast<void*>(buffer)) + start;
}

MPI_Count total_bytes(MPI_Count count, MPI_Count each) { return checked_product(checked_count(count), each); }

MPI_Count external_bytes(const char* datarep, MPI_Count count, const Datatype& type) {
  if (std::string_view(&required(datarep, "datarep")) != "external32") {
    error(MPI_ERR_UNSUPPORTED_DATAREP, "the data representation is \"{}\"; it must be \"external32\"", datarep);
  }
  return total_bytes(count, type.definition().external_size);
}

}  // namespace

void api::Pack(const void* inbuf, MPI_Count incount, MPI_Datatype datatype, void* outbuf, MPI_Count outsize,
               MPI_Count* position, MPI_Comm comm) {
  Comm::from(comm);
  const channel::Buffer memory = checked_buffer(inbuf, incount, Datatype::committed(datatype));
  memory.read(0, claim_packed(outbuf, outsize, position, memory.bytes), memory.bytes);
}

void api::Unpack(const void* inbuf, MPI_Count insize, MPI_Count* position, void* outbuf, MPI_Count outcount,
                 MPI_Datatype datatype, MPI_Comm comm) {
  Comm::from(comm);
  const channel::Buffer memory = checked_buffer(outbuf, outcount, Datatype::committed(datatype));
  memory.write(0, claim_packed(inbuf, insize, position, memory.bytes), memory.bytes);
}

void api::Pack_size(MPI_Count incount, MPI_Datatype datatype, MPI_Comm comm, MPI_Count* size) {
  Comm::from(comm);
  required(size, "size") = total_bytes(incount, Datatype::from(datatype).size());
}

void api::Pack_external(const char* datarep, const void* inbuf, MPI_Count incount, MPI_Datatype datatype, void* outbuf,
                        MPI_Count outsize, MPI_Count* position) {
  const Datatype& type = Datatype::committed(datatype);
  const channel::Buffer memory = checked_buffer(inbuf, incount, type);
  to_external32(memory, type, claim_packed(outbuf, outsize, position, external_bytes(datarep, incount, type)));
}

void api::Unpack_external(const char* datarep, const void* inbuf, MPI_Count insize, MPI_Count* position, void* outbuf,
                          MPI_Count outcount, MPI_Datatype datatype) {
  const Datatype& type = Datatype::committed(datatype);
  const channel::Buffer memory = checked_buffer(outbuf, outcount, type);
  const std::size_t bytes = external_bytes(datarep, outcount, type);
  from_external32({claim_packed(inbuf, insize, position, bytes), bytes}, memory, type);
}

void api::Pack_external_size(const char* datarep, MPI_Count incount, MPI_Datatype datatype, MPI_Count* size) {
  required(size, "size") = external_bytes(datarep, incount, Datatype::from(datatype));
}

}  // namespace belay::mpi
