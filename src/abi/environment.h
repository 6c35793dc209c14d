// The environment variables through which an unmodified program reaches Belay.
//
// LD_PRELOAD puts libbelay ahead of libc. LD_AUDIT names the finder (loader/finder.cpp), which answers every request
// for an MPI library with Belay's stand-in, whether it comes from the program, a script's child or dlopen. The
// stand-ins themselves refuse a program that needs a symbol which they lack, before its main() runs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace belay::abi {

using Environment = std::vector<std::string>;  // NAME=VALUE

// For a rank of the Belay installed under `prefix`, which is absolute. Applying it twice changes nothing more.
Environment rank_environment(std::string_view prefix, Environment environment);

// For whatever must see the machine's own MPI libraries, as the backend must.
Environment native_environment(Environment environment);

}  // namespace belay::abi
