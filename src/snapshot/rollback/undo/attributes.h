// What a file or a folder has besides its content, mode and times, as far as an ordinary user can change it. Like
// files.h, this uses no malloc.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/fields.h"

namespace belay::snapshot::rollback {

struct Attributes {
  std::uint32_t owner = 0;
  std::uint32_t group = 0;
  std::map<std::string, std::string> extended;  // the user's own, and access control lists
  BELAY_FIELDS(owner, group, extended)
  bool operator==(const Attributes&) const = default;

  // Both follow a link. What the user may not read or set is left out.
  static Attributes of(const std::string& path);
  void put_on(const std::string& path, std::uint32_t mode) const;
};

}  // namespace belay::snapshot::rollback
