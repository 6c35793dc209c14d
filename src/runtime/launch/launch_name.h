#pragma once

#include <string>

#include "base/foreign_launcher.h"

namespace belay::launch {

// A name, fit for a file, that all processes of one run of a site's launcher share, and no others. Also takes leave of
// the launcher's PMI server, if it has one, and closes its descriptor.
std::string name_launch(const ForeignLaunch& launch);

}  // namespace belay::launch
