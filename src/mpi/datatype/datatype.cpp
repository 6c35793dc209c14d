#include "mpi/datatype/datatype.h"

#include <algorithm>
#include <cstring>

namespace belay::mpi {
namespace {

struct SerialHead {
  Bounds bounds;
  MPI_Datatype element;  // a named type
};

}  // namespace

Datatype::Datatype(Definition definition)
    : size_(static_cast<MPI_Count>(definition.pattern.bytes())),
      start_(definition.pattern.offset),
      extent_(definition.bounds.extent()),
      definition_(std::move(definition)),
      tiling_(definition_.pattern.tiled(extent_)) {
  contiguous_ = tiling_.is_run();
}

void Datatype::not_committed() { error(MPI_ERR_TYPE, "the datatype is not committed; call MPI_Type_commit first"); }

Footprint Datatype::footprint(MPI_Count count) const {
  if (count == 0 || size_ == 0) return {};
  const MPI_Aint last = (count - 1) * extent_;
  return {true_lower_bound() + std::min<MPI_Aint>(last, 0),
          static_cast<std::size_t>(true_extent() + (last < 0 ? -last : last))};
}

void Datatype::pack(const std::byte* base, std::size_t offset, std::byte* out, std::size_t bytes) const {
  tiling_.pack(reinterpret_cast<std::intptr_t>(base), offset, out, bytes);
}

void Datatype::unpack(std::byte* base, std::size_t offset, const std::byte* in, std::size_t bytes) const {
  tiling_.unpack(reinterpret_cast<std::intptr_t>(base), offset, in, bytes);
}

void Datatype::serialise(std::vector<std::byte>& out) const {
  const SerialHead head{definition_.bounds, element() ? element()->definition_.named : nullptr};
  const auto bytes = std::as_bytes(std::span(&head, 1));
  out.insert(out.end(), bytes.begin(), bytes.end());
  definition_.pattern.serialise(out);
}

Ref<Datatype> Datatype::deserialise(std::span<const std::byte> in) {
  SerialHead head;
  BELAY_ASSERT(in.size() >= sizeof head);
  std::memcpy(&head, in.data(), sizeof head);
  in = in.subspan(sizeof head);
  auto type = make<Datatype>(
      Definition{.bounds = head.bounds, .pattern = Pattern::deserialise(in), .element = find(head.element)});
  type->commit();
  return type;
}

MPI_Datatype Datatype::publish_copy() const {
  if (predefined() || elementary()) return handle();
  const auto twin = make<Datatype>(definition_);
  twin->committed_ = committed_;
  return twin->publish();
}

void Datatype::make_elementary() {
  definition_.element = this;
  commit();
}

MPI_Count checked_count(MPI_Count count) {
  if (count < 0) error(MPI_ERR_COUNT, "the count is {}; it must not be negative", count);
  return count;
}

void check_unusual_buffer(const void* base, MPI_Count count, const Datatype& type) {
  MPI_Count bytes = 0;
  if (__builtin_mul_overflow(checked_count(count), type.size(), &bytes)) {
    error(MPI_ERR_COUNT, "{} items of {} bytes are more than any buffer holds", count, type.size());
  }
  if (base == MPI_IN_PLACE) error(MPI_ERR_BUFFER, "MPI_IN_PLACE is not allowed for this buffer");
  if (type.true_lower_bound() == 0) error(MPI_ERR_BUFFER, "the buffer is null but its count is {}", count);
}

void copy_between_layouts(const channel::Buffer& from, const channel::Buffer& to, std::size_t bytes) {
  alignas(64) std::byte piece[8 * channel::kPieceAlignment];
  for (std::size_t done = 0; done < bytes; done += sizeof piece) {
    const std::size_t length = std::min(sizeof piece, bytes - done);
    from.read(done, piece, length);
    to.write(done, piece, length);
  }
}

}  // namespace belay::mpi
