// What the runtime needs to know about the image of one process; docs/image-format.md has the details.
//
// An image is a folder that may be renamed, copied or removed without harm to any other. Beside it, it needs only the
// job's objects: one copy of each program and library that any image has mapped.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"

namespace belay::store::image {

// The image is missing, cut short or altered, so an older one is worth trying.
class Damaged : public Failure {
 public:
  using Failure::Failure;
};

struct Summary {
  std::uint64_t checkpoint = 0;
  std::uint64_t memory_bytes = 0;    // what a restore reads into memory
  std::vector<std::string> objects;  // names of files in the objects folder
  std::string cpu_features;
};

// Reads and checks the index, and the presence and size of the other files. Quick. Throws Damaged.
Summary summarize(const std::string& image);

// Checks every byte of the image, or of one object. They throw Damaged. A restore makes the same checks as it reads.
void verify(const std::string& image);
void verify_object(const std::string& objects, const std::string& name);

// Throws a Failure that names the features which the image uses and this host's CPU lacks. So does a restore.
void check_cpu(const std::string& cpu_features);

// The restorer becomes the saved process, with the standard streams and the CPU affinity that it was started with:
//
//   belay-restore --image FOLDER --objects FOLDER [--handoff TEXT] [--report FD] [--moved OLD NEW]...
//
// --moved says that what was under the folder OLD is now under NEW; it applies to the working directory and to open and
// mapped files. On success FD is closed with nothing written. On failure it gets one line, without "belay: " (standard
// error gets it if there is no FD), and the status is one of these two.
inline constexpr const char* kRestorerName = "belay-restore";  // in libexec/belay
inline constexpr int kStatusDamaged = 65;
inline constexpr int kStatusRefused = 69;  // the image is sound, but a file is gone, the CPU will not do, or the like

}  // namespace belay::store::image
