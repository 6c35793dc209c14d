// Shared memory outlives a process that is killed. So before the guest creates any, it leaves a symbolic link in the
// litter folder, for whoever made the folder to clean up after it. The guest holds a shared flock() on the folder for
// as long as it could add to it.
#pragma once

#include <string_view>

namespace belay::guest {

// A file in this folder is noted by a link of the same name that points to it.
inline constexpr std::string_view kSharedMemoryFolder = "/dev/shm/";

// A process that creates System V segments is noted by a link with this name, followed by its id.
inline constexpr std::string_view kSegmentMakerPrefix = "segments-of-";

}  // namespace belay::guest
