// The framing of the small files in a job's folder:
//
//   8 bytes   "BELAYREC"
//   4 bytes   the format's version, lowest byte first
//   n bytes   the content, as MessagePack (control/codec.h)
//   8 bytes   XXH3-64 of all that precedes it, lowest byte first
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"

namespace belay::store {

inline constexpr std::uint32_t kFormatVersion = 1;

// The record is whole, but only a newer Belay can read it. It must not be taken for a damaged one and removed.
class TooNew : public Failure {
 public:
  using Failure::Failure;
};

std::string seal(std::string_view content);
// The bytes of a file that should hold one. Throws a Failure for what is too large, or is not a regular file.
std::string read_record(const std::string& path);
// Returns the content. Throws TooNew, or a Failure that says how `what` is damaged.
std::string unseal(std::string_view record, std::string_view what);

}  // namespace belay::store
