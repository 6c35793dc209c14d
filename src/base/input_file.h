// Whole reads of files that Belay did not just write, and that may thus be huge, endless, or no files at all. These
// throw a Failure that names the path.
#pragma once

#include <cstddef>
#include <string>

namespace belay {

// Of a hostfile, and of the file of programs that mpiexec reads.
inline constexpr std::size_t kLargestTypedFile = std::size_t{64} << 20;

// A file that a user has named, which may be a pipe.
std::string read_typed_file(const std::string& path);

// A regular file of at most `most` bytes. Never waits for a writer.
std::string read_stored_file(const std::string& path, std::size_t most);

}  // namespace belay
