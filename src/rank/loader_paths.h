// The programs that a rank starts load Belay's libraries by the paths in its environment. After a restart those must
// lead to the Belay that restarted it, since the first may be gone.
#pragma once

#include <span>
#include <string>

namespace belay::rank {

// See control::Attach::loader. While the application's threads are parked; takes no lock of libc's.
void renew_loader_paths(std::span<const std::string> settings);

}  // namespace belay::rank
