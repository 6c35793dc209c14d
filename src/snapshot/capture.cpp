#include "snapshot/capture.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <arch/cpu_features.h>
#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "store/image/objects.h"

namespace belay::snapshot {
namespace {

using store::image::kPageBytes;
using store::image::Region;

// A mapped file that is neither code nor the system's, and is larger than this, is input data and is not copied.
constexpr std::uint64_t kLargestDataObject = 64 << 20;

constexpr std::pair<std::string_view, Region::Flag> kRegionFlags[] = {
    {"gd", Region::kGrowsDown}, {"nr", Region::kNoReserve},  {"hg", Region::kHugePages}, {"nh", Region::kNoHugePages},
    {"dc", Region::kDontFork},  {"wf", Region::kWipeOnFork}, {"dd", Region::kDontDump}};

// An entry of /proc/PID/pagemap.
bool is_private_page(std::uint64_t entry) {
  constexpr std::uint64_t kPresent = 1ULL << 63, kSwapped = 1ULL << 62, kFilePage = 1ULL << 61, kGuard = 1ULL << 58;
  return (entry & (kPresent | kSwapped)) && !(entry & (kFilePage | kGuard));
}

// An address from `start` on, before which no page is in use. Reading the page map takes seconds for each terabyte of
// sparse memory; PAGEMAP_SCAN, from Linux 6.7, passes over empty page tables. Debian 12's headers lack it.
std::uintptr_t skip_unused_pages(const File& page_map, std::uintptr_t start, std::uintptr_t end) {
  constexpr std::uint64_t kPresentOrSwapped = 1 << 3 | 1 << 4;
  struct {
    std::uint64_t start, end, categories;
  } found{};
  struct {
    std::uint64_t size, flags, start, end, walk_end, vec, vec_len, max_pages;
    std::uint64_t category_inverted, category_mask, category_anyof_mask, return_mask;
  } scan{.size = sizeof scan,
         .start = start,
         .end = end,
         .vec = reinterpret_cast<std::uintptr_t>(&found),
         .vec_len = 1,
         .max_pages = 1,
         .category_anyof_mask = kPresentOrSwapped,
         .return_mask = kPresentOrSwapped};
  const long regions = system_call(SYS_ioctl, page_map.fd(), _IOWR('f', 16, scan), &scan);
  return regions < 0 ? start : regions == 0 ? scan.walk_end : found.start;
}

bool is_zero(const char* page) { return page[0] == 0 && std::memcmp(page, page + 1, kPageBytes - 1) == 0; }

}  // namespace

Capture::Capture(std::span<Area> areas, store::image::ImageWriter::Options options)
    : areas_(areas),
      last_read_(areas.data()),
      page_map_(File::open(own_proc("pagemap"), O_RDONLY)),
      memory_(File::open(own_proc("mem"), O_RDONLY)),
      writer_(std::move(options), [this](std::uint64_t address, char* page) { return read_page(address, page); }) {}

void Capture::read_changing_areas() {
  for (const Area& area : areas_) {
    if (area.kind == Area::Kind::kChanging) add_all_pages(area);
  }
  writer_.let_go();
}

store::image::ImageWriter::Result Capture::finish(const SaveOptions& options, std::uintptr_t entry) {
  list_files();
  index_.regions.reserve(areas_.size());
  for (const Area& area : areas_) {
    index_.regions.push_back(region_of(area));
    if (area.kind == Area::Kind::kAnonymous || area.kind == Area::Kind::kFile) add_touched_pages(area);
    if (area.kind == Area::Kind::kCopied || area.kind == Area::Kind::kVdso) add_all_pages(area);
  }
  store::image::keep_objects(options.objects, index_.files);
  index_.checkpoint = options.checkpoint;
  index_.machine = arch::kMachine;
  index_.cpu_features = arch::cpu_features();
  index_.entry = entry;
  return writer_.finish(std::move(index_));
}

void Capture::list_files() {
  std::vector<bool> is_code;
  for (auto& [mapping, kind] : areas_) {
    if (kind != Area::Kind::kFile) continue;
    if (!file_numbers_.contains(mapping.path)) {
      const auto stamp = store::image::stamp_of(mapping.path);
      if (!stamp || stamp->inode != mapping.inode || !File::try_open(mapping.path, O_RDONLY)) {
        kind = Area::Kind::kCopied;  // only the mapping still leads to its contents
        continue;
      }
      file_numbers_[mapping.path] = index_.files.size();
      index_.files.push_back({mapping.path, *stamp, {}});
      is_code.push_back(mapping.path.starts_with("/usr/"));
    }
    const std::uint32_t number = file_numbers_[mapping.path];
    store::image::MappedFile& file = index_.files[number];
    if (file.stamp.inode != mapping.inode) kind = Area::Kind::kCopied;
    file.object.bytes = std::max(file.object.bytes, std::min(file.stamp.size, mapping.offset + mapping.range.size()));
    if (mapping.protection & PROT_EXEC) is_code[number] = true;
  }
  for (std::size_t number = 0; number < index_.files.size(); ++number) {
    std::uint64_t& bytes = index_.files[number].object.bytes;
    if (!is_code[number] && bytes > kLargestDataObject) bytes = 0;
  }
}

Region Capture::region_of(const Area& area) const {
  const Mapping& mapping = area.mapping;
  Region region{mapping.range.begin, mapping.range.end};
  if (area.kind == Area::Kind::kReserved) {
    region.flags = Region::kNoReserve;
    return region;
  }
  region.protection = mapping.protection;
  for (const auto& [name, flag] : kRegionFlags) {
    if (mapping.has_flag(name)) region.flags |= flag;
  }
  if (area.kind == Area::Kind::kChanging && mapping.stays_shared()) region.flags |= Region::kInTransit;
  if (area.kind == Area::Kind::kVdso) region.kind = Region::Kind::kVdso;
  if (area.kind == Area::Kind::kFile) {
    region.kind = Region::Kind::kFile;
    region.file = file_numbers_.at(mapping.path);
    region.offset = mapping.offset;
  }
  return region;
}

void Capture::add_touched_pages(const Area& area) {
  const Mapping& mapping = area.mapping;
  // The agent has touched more since the survey, but only its own stack and data, which are small.
  const bool agent_may_write = mapping.is_writable() && mapping.range.size() <= 64 << 20;
  if (mapping.private_bytes == 0 && !agent_may_write) return;
  std::uint64_t entries[2048];
  for (std::uintptr_t address = mapping.range.begin; address < mapping.range.end;) {
    const std::size_t count = std::min(std::size(entries), (mapping.range.end - address) / kPageBytes);
    const std::size_t bytes = count * sizeof *entries;
    if (page_map_.read_at(address / kPageBytes * sizeof *entries, entries, bytes) != bytes) {
      fail("cannot read {}", page_map_.path());
    }
    for (std::size_t i = 0; i < count; ++i, address += kPageBytes) {
      if (is_private_page(entries[i])) writer_.add(address);
    }
    if (address < mapping.range.end && !is_private_page(entries[count - 1])) {
      address = skip_unused_pages(page_map_, address, mapping.range.end);
    }
  }
}

void Capture::add_all_pages(const Area& area) {
  for (auto address = area.mapping.range.begin; address < area.mapping.range.end; address += kPageBytes) {
    writer_.add(address);
  }
}

bool Capture::read_page(std::uint64_t address, char* page) {
  if (!last_read_->mapping.range.contains(address)) {
    last_read_ =
        &*std::ranges::upper_bound(areas_, address, {}, [](const Area& area) { return area.mapping.range.end; });
  }
  const auto& [mapping, kind] = *last_read_;
  const bool may_pass_end_of_file = kind == Area::Kind::kCopied || kind == Area::Kind::kChanging;
  if ((mapping.protection & PROT_READ) && !may_pass_end_of_file) {
    std::memcpy(page, reinterpret_cast<const char*>(address), kPageBytes);
  } else if (system_call(SYS_pread64, memory_.fd(), page, kPageBytes, address) != kPageBytes) {
    if (may_pass_end_of_file && errno == EIO) return false;
    fail_errno("cannot read the protected memory at {:#x}", address);
  }
  return kind == Area::Kind::kFile || !is_zero(page);
}

}  // namespace belay::snapshot
