#include "buffer.h"

#include <algorithm>

namespace soak {
namespace {

constexpr unsigned char kGap = 0xa5;

}  // namespace

Buffer::Buffer(int length, Random& random) : length(length), count(length) {
  switch (length == 0 ? 2 : random.below(5)) {
    case 0: lay_out_strided(random); break;
    case 1: lay_out_indexed(random); break;
    default: runs_ = {{0, length}};
  }
  if (type != MPI_BYTE) MPI_Type_commit(&type);
  int end = 0;
  for (const Run& run : runs_) end = std::max(end, run.offset + run.length);
  memory_.assign(end + 8, kGap);
}

Buffer::~Buffer() {
  if (type != MPI_BYTE) MPI_Type_free(&type);
}

void Buffer::lay_out_strided(Random& random) {
  const int block = std::min(length, random.one_in(2) ? 4 << random.below(5) : 1 + length / 4096 + random.below(300));
  const int stride = block + (random.one_in(2) ? block : random.below(20));
  const int blocks = length / block;
  const int rest = length % block;
  for (int index = 0; index < blocks; ++index) runs_.push_back({index * stride, block});
  runs_.push_back({blocks * stride, rest});
  MPI_Datatype part = MPI_DATATYPE_NULL;
  if (rest == 0) {
    MPI_Type_contiguous(block, MPI_BYTE, &part);
    MPI_Type_create_resized(part, 0, stride, &type);
    count = blocks;
  } else {
    MPI_Type_vector(blocks, block, stride, MPI_BYTE, &part);
    const int lengths[] = {1, rest};
    const MPI_Aint offsets[] = {0, runs_.back().offset};
    const MPI_Datatype types[] = {part, MPI_BYTE};
    MPI_Type_create_struct(2, lengths, offsets, types, &type);
    count = 1;
  }
  MPI_Type_free(&part);
}

void Buffer::lay_out_indexed(Random& random) {
  const int pieces = 1 + random.below(40);
  runs_.resize(pieces);
  int left = length;
  int offset = 0;
  int placed = 0;
  for (const int index : random.permutation(pieces)) {
    const int piece = ++placed == pieces ? left : random.below(left / 4 + 1);
    offset += random.below(16);
    runs_[index] = {offset, piece};
    offset += piece;
    left -= piece;
  }
  std::vector<int> lengths;
  std::vector<int> offsets;
  for (const Run& run : runs_) lengths.push_back(run.length), offsets.push_back(run.offset);
  MPI_Type_indexed(pieces, lengths.data(), offsets.data(), MPI_BYTE, &type);
  count = 1;
}

Bytes Buffer::filled(Word key, Bytes memory) const {
  const Bytes payload = pattern(key, length);
  auto from = payload.begin();
  for (const Run& run : runs_) {
    std::copy_n(from, run.length, memory.begin() + run.offset);
    from += run.length;
  }
  return memory;
}

void Buffer::check(Step& step, Word key) const {
  step.expect_bytes(memory_, filled(key, Bytes(memory_.size(), kGap)), "a buffer holds other bytes than were sent");
}

}  // namespace soak
