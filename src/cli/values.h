// Values on the command line, as people type them. Each parser throws a Failure that shows the right form.
#pragma once

#include <cstdint>
#include <string>

namespace belay::cli {

// "30s", "10m", "1h30m", "500ms", "01:30:00", "2-00:00:00" or seconds alone.
std::int64_t parse_milliseconds(const std::string& text);
std::int64_t parse_number(const std::string& text, std::int64_t least, std::int64_t most);
// "64M", "1GiB" or bytes alone.
std::uint64_t parse_bytes(const std::string& text);
// The value of --mpi, with a path made absolute.
std::string parse_library(const std::string& text);

}  // namespace belay::cli
