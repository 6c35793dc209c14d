// Whether the interposers would see what a program does. Like files.h, this uses no malloc.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "snapshot/rollback/undo/files.h"

namespace belay::snapshot::rollback {

// The program for those that they would not; see follow/main.cpp.
inline constexpr std::string_view kFollowerName = "belay-follow";

enum class ProgramKind : std::uint8_t {
  kNone,         // execve() is going to refuse it
  kDynamic,      // it loads what LD_PRELOAD names
  kSelfReliant,  // it is static, or has system calls of its own that change files
  kPrivileged,   // by its mode or its capabilities, or it may not be read; nothing of the user's may look into it
  kForeign,      // for another CPU, or a 32-bit one
  kRemoteShell,  // it has another host do the work, and waits for that
  kSubmitter,    // it has the work done later
};

// A script is of its interpreter's kind.
ProgramKind program_kind(const std::string& path);

// Whether the machine code in that part of a file has system calls of its own that may change files.
bool changes_files_itself(const File& file, Span code);

}  // namespace belay::snapshot::rollback
