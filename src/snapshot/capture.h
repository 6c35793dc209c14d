// Turns the memory of the calling process into an image. It runs in the writer, with the heap diverted, so it may use
// operator new and system calls, and nothing of libc that locks or allocates.
#pragma once

#include <map>

#include "snapshot/memory.h"
#include "snapshot/snapshot.h"
#include "store/image/writer.h"

namespace belay::snapshot {

class Capture {
 public:
  Capture(std::span<Area> areas, store::image::ImageWriter::Options options);

  // The part that must be over before the process goes on, even in a clone.
  void read_changing_areas();
  store::image::ImageWriter::Result finish(const SaveOptions& options, std::uintptr_t entry);

 private:
  void list_files();
  void add_touched_pages(const Area& area);
  void add_all_pages(const Area& area);
  bool read_page(std::uint64_t address, char* page);
  store::image::Region region_of(const Area& area) const;

  std::span<Area> areas_;
  const Area* last_read_;
  File page_map_;
  File memory_;
  store::image::ImageWriter writer_;
  store::image::Index index_;
  std::map<std::string_view, std::uint32_t> file_numbers_;
};

}  // namespace belay::snapshot
