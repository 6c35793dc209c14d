#include "store/image/compression.h"

#include <lz4.h>
#define ZSTD_STATIC_LINKING_ONLY  // contexts in our own memory, since the writer cannot use malloc
#include <zstd.h>

#include <algorithm>
#include <cstring>

namespace belay::store::image {
namespace {

constexpr int kZstdLevel = 1;
constexpr std::size_t kSliceBytes = 1 << 10;
constexpr std::size_t kSlices = 8;
// These cost so little that LZ4 is tried on all, and the size of a small image does not hang on its samples.
constexpr std::size_t kFirstBlocks = 32;
constexpr std::size_t kWordBytes = 8;

// Typical speeds on one server core. Timing each sample would measure the host's load instead.
struct CodecSpeed {
  Codec codec;
  double bytes_per_second;
};
constexpr CodecSpeed kCodecSpeeds[] = {{Codec::kLz4, 2.0e9}, {Codec::kZstd, 0.7e9}, {Codec::kShuffledZstd, 0.5e9}};

// Shuffling gathers the n-th bytes of all words, so that the signs and exponents of doubles lie together.
void transpose(const char* from, char* to, std::size_t rows, std::size_t columns) {
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t column = 0; column < columns; ++column) to[column * rows + row] = from[row * columns + column];
  }
}

std::size_t zstd_compressor_bytes() { return ZSTD_estimateCCtxSize(kZstdLevel); }

}  // namespace

Compressor::Compressor(double disk_bytes_per_second)
    : disk_speed_(disk_bytes_per_second),
      output_(new char[kBlockBytes]),
      shuffled_(new char[kBlockBytes]),
      zstd_memory_(new char[zstd_compressor_bytes()]),
      zstd_(ZSTD_initStaticCCtx(zstd_memory_.get(), zstd_compressor_bytes())) {}

Compressor::Result Compressor::compress(std::string_view block) {
  const Codec codec = choose(block);
  return apply(++blocks_ <= kFirstBlocks && codec == Codec::kRaw ? Codec::kLz4 : codec, block);
}

Codec Compressor::choose(std::string_view block) {
  char slices[kSlices * kSliceBytes];
  const std::size_t count = std::min(kSlices, block.size() / kSliceBytes);
  for (std::size_t i = 0; i < count; ++i) {
    block.copy(slices + i * kSliceBytes, kSliceBytes, i * block.size() / count / kWordBytes * kWordBytes);
  }
  const std::string_view sample(slices, count * kSliceBytes);
  Codec best = Codec::kRaw;
  double least_seconds_per_byte = 1 / disk_speed_;
  for (const auto& [codec, speed] : kCodecSpeeds) {
    if (1 / speed >= least_seconds_per_byte) break;
    const double ratio = static_cast<double>(apply(codec, sample).bytes.size()) / static_cast<double>(sample.size());
    if (const double seconds = 1 / speed + ratio / disk_speed_; seconds < least_seconds_per_byte) {
      best = codec;
      least_seconds_per_byte = seconds;
    }
  }
  return best;
}

Compressor::Result Compressor::apply(Codec codec, std::string_view block) {
  const std::size_t room = block.size() - 1;
  std::size_t bytes = 0;
  if (codec == Codec::kLz4) {
    bytes = LZ4_compress_default(block.data(), output_.get(), static_cast<int>(block.size()), static_cast<int>(room));
  } else if (codec != Codec::kRaw) {
    const char* input = block.data();
    if (codec == Codec::kShuffledZstd) {
      transpose(input, shuffled_.get(), block.size() / kWordBytes, kWordBytes);
      input = shuffled_.get();
    }
    bytes = ZSTD_compressCCtx(zstd_, output_.get(), room, input, block.size(), kZstdLevel);
    if (ZSTD_isError(bytes)) bytes = 0;
  }
  return bytes ? Result{codec, {output_.get(), bytes}} : Result{Codec::kRaw, block};
}

Decompressor::Decompressor() : shuffled_(new char[kBlockBytes]), zstd_memory_(new char[ZSTD_estimateDCtxSize()]) {}

bool Decompressor::expand(Codec codec, std::string_view stored, std::span<char> block) {
  if (codec == Codec::kRaw) {
    if (stored.size() == block.size()) std::memcpy(block.data(), stored.data(), stored.size());
    return stored.size() == block.size();
  }
  if (codec == Codec::kLz4) {
    const int size = static_cast<int>(block.size());
    return LZ4_decompress_safe(stored.data(), block.data(), static_cast<int>(stored.size()), size) == size;
  }
  const bool shuffled = codec == Codec::kShuffledZstd;
  ZSTD_DCtx* zstd = ZSTD_initStaticDCtx(zstd_memory_.get(), ZSTD_estimateDCtxSize());
  char* output = shuffled ? shuffled_.get() : block.data();
  if (ZSTD_decompressDCtx(zstd, output, block.size(), stored.data(), stored.size()) != block.size()) return false;
  if (shuffled) transpose(output, block.data(), kWordBytes, block.size() / kWordBytes);
  return true;
}

}  // namespace belay::store::image
