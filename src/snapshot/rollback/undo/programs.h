// Whether the interposers would see what a program does. Like files.h, this uses no malloc.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace belay::snapshot::rollback {

// The program for those that they would not; see follow/main.cpp.
inline constexpr std::string_view kFollowerName = "belay-follow";

enum class ProgramKind : std::uint8_t {
  kNone,     // execve() is going to refuse it
  kDynamic,  // it loads what LD_PRELOAD names
  kStatic,
  kGo,          // it makes its system calls itself
  kPrivileged,  // by its mode or its capabilities, or it may not be read; nothing of the user's may look into it
  kForeign,     // for another CPU, or a 32-bit one
};

// A script is of its interpreter's kind.
ProgramKind program_kind(const std::string& path);

}  // namespace belay::snapshot::rollback
