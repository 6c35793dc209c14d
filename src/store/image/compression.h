// Compresses a block only where that saves time. A sample of each block gives the ratio that each codec would reach;
// the winner is the one for which compressing and then writing the rest is quickest on this disk.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "store/image/index.h"

struct ZSTD_CCtx_s;

namespace belay::store::image {

// Allocates by operator new alone.
class Compressor {
 public:
  struct Result {
    Codec codec;
    std::string_view bytes;  // valid until the next call
  };

  explicit Compressor(double disk_bytes_per_second);
  Result compress(std::string_view block);

 private:
  Codec choose(std::string_view block);
  Result apply(Codec codec, std::string_view block);

  double disk_speed_;
  std::size_t blocks_ = 0;
  std::unique_ptr<char[]> output_;
  std::unique_ptr<char[]> shuffled_;
  std::unique_ptr<char[]> zstd_memory_;
  ZSTD_CCtx_s* zstd_;
};

class Decompressor {
 public:
  Decompressor();
  // False unless `stored` expands to just the size of `block`.
  bool expand(Codec codec, std::string_view stored, std::span<char> block);

 private:
  std::unique_ptr<char[]> shuffled_;
  std::unique_ptr<char[]> zstd_memory_;
};

}  // namespace belay::store::image
