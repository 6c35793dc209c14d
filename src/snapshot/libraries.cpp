#include "snapshot/libraries.h"

#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "snapshot/interpose/inodes.h"
#include "snapshot/proc/proc.h"

namespace belay::snapshot {
namespace {

// glibc's r_file_id, of which one lies in the private part of each link_map. No file has zeros.
using LibraryId = FileNumbers;

constinit std::size_t library_id_offset = 0;

LibraryId library_id_of(const char* path) {
  struct stat status {};
  if (system_call(SYS_newfstatat, AT_FDCWD, path, &status, 0) < 0) return {};
  return {status.st_dev, status.st_ino};
}

}  // namespace

// Its place differs between releases of glibc. Any library whose file is still there shows it.
void find_library_ids() {
  if (library_id_offset != 0) return;
  const std::optional<File> memory = File::try_open(own_proc("mem"), O_RDONLY);
  for (const link_map* library = _r_debug.r_map; memory && library; library = library->l_next) {
    const LibraryId id = library_id_of(library->l_name);
    char record[2048];  // more than its length, which is private too
    const long length = system_call(SYS_pread64, memory->fd(), record, sizeof record, library);
    if (id.inode == 0 || length <= 0) continue;
    if (const void* found = memmem(record, length, &id, sizeof id)) {
      library_id_offset = static_cast<const char*>(found) - record;
      return;
    }
  }
}

void renew_library_ids() {
  if (library_id_offset == 0) return;
  const std::vector<Mapping> mappings = parse_mappings(read_text(own_proc("maps")));
  for (link_map* library = _r_debug.r_map; library; library = library->l_next) {
    auto& id = *reinterpret_cast<LibraryId*>(reinterpret_cast<char*>(library) + library_id_offset);
    if (id.inode == 0) continue;
    const auto address = reinterpret_cast<std::uintptr_t>(library->l_ld);
    const auto mapping =
        std::ranges::upper_bound(mappings, address, {}, [](const Mapping& each) { return each.range.end; });
    const bool has_file = mapping != mappings.end() && mapping->range.contains(address) && mapping->has_name();
    id = has_file ? library_id_of(mapping->path.c_str()) : LibraryId{};
  }
}

}  // namespace belay::snapshot
