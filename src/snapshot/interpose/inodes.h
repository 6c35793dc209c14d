// A file that is open at a checkpoint keeps its device and inode numbers in the eyes of the application. On another
// host, in a copied folder, or if it had no name, its real ones differ after a restore, and may have gone to another
// file. gfortran, HDF5 and SQLite tell by those numbers whether a path leads to a file that they have open.
#pragma once

#include <sys/stat.h>

#include <compare>
#include <map>

namespace belay::snapshot {

// Laid out as glibc's r_file_id; see libraries.cpp.
struct FileNumbers {
  dev_t device;
  ino_t inode;
  auto operator<=>(const FileNumbers&) const = default;  // NOLINT(modernize-use-nullptr): of the implied 0
};

// What the application sees for the kernel's numbers. Safe in a signal handler.
FileNumbers known_numbers(FileNumbers real);

// In a restored process, before its threads go on. Takes the known numbers of the open files by their real ones.
void renumber_files(const std::map<FileNumbers, FileNumbers>& known);

}  // namespace belay::snapshot
