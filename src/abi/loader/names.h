// What the finder and the code that sets up its environment agree on.
#pragma once

#include <cstddef>
#include <string_view>

namespace belay::abi {

// Both lie in the prefix's lib folder.
inline constexpr std::string_view kCoreLibrary = "libbelay.so.1";
inline constexpr std::string_view kFinderLibrary = "libbelay-finder.so";

// With an auditor, glibc sizes static thread-local storage before it has seen the program's libraries, so they live on
// the reserve that this entry of GLIBC_TUNABLES sets.
inline constexpr std::string_view kTlsReserveTunable = "glibc.rtld.optional_static_tls=";
inline constexpr std::size_t kUsualTlsReserve = 8192;

}  // namespace belay::abi
