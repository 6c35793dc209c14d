#include "snapshot/restorer/address_space.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <arch/restorer_layout.h>
#include <algorithm>

#include "base/error.h"
#include "base/prefault.h"
#include "store/image/objects.h"
#include "store/image/reader.h"

namespace belay::snapshot::restorer {
namespace {

using store::image::Index;
using store::image::Region;

constexpr std::pair<Region::Flag, int> kAdvice[] = {{Region::kHugePages, MADV_HUGEPAGE},
                                                    {Region::kNoHugePages, MADV_NOHUGEPAGE},
                                                    {Region::kDontFork, MADV_DONTFORK},
                                                    {Region::kWipeOnFork, MADV_WIPEONFORK},
                                                    {Region::kDontDump, MADV_DONTDUMP}};

std::vector<std::uint64_t> saved_bytes_by_region(const Index& index) {
  std::vector<std::uint64_t> bytes;
  auto run = index.runs.begin();
  for (const Region& region : index.regions) {
    bytes.push_back(0);
    for (; run != index.runs.end() && run->address < region.end; ++run) {
      bytes.back() += std::min(run->end(), region.end) - std::max(run->address, region.begin);
      if (run->end() > region.end) break;
    }
  }
  return bytes;
}

void map_region(const Region& region, int fd, std::uint64_t saved_bytes) {
  const std::size_t bytes = region.end - region.begin;
  const int flags = MAP_PRIVATE | MAP_FIXED_NOREPLACE | (fd < 0 ? MAP_ANONYMOUS : 0) |
                    (region.flags & Region::kGrowsDown ? MAP_GROWSDOWN : 0) |
                    (region.flags & Region::kNoReserve ? MAP_NORESERVE : 0);
  const int protection = saved_bytes ? PROT_READ | PROT_WRITE : region.protection;
  if (system_call(SYS_mmap, region.begin, bytes, protection, flags, fd, region.offset) !=
      static_cast<long>(region.begin)) {
    fail("cannot map {} bytes at {:#x}: {}; check `ulimit -v` and this host's memory", bytes, region.begin,
         errno_text(errno));
  }
  for (const auto& [flag, value] : kAdvice) {
    if (region.flags & flag) arch::syscall(SYS_madvise, region.begin, bytes, value);
  }
}

// Returns false if the folder will not take it.
bool map_on_disk(const std::string& folder, const Region& region, std::span<const store::image::Run> runs) {
  std::uint64_t random = 0;
  arch::syscall(SYS_getrandom, &random, sizeof random, 0);
  const auto file = File::try_open(fmt::format("{}/{:x}.part", folder, random), O_RDWR | O_CREAT | O_EXCL);
  if (!file) return false;
  arch::syscall(SYS_unlinkat, AT_FDCWD, file->path().c_str(), 0);  // NFS and Lustre have no O_TMPFILE
  const std::size_t bytes = region.end - region.begin;
  if (arch::syscall(SYS_ftruncate, file->fd(), bytes) < 0) return false;
  // A store into a hole would meet a full disk as SIGBUS. Room is taken in large pieces, lest the file be scattered.
  constexpr std::uint64_t kPieceBytes = 16 << 20;
  std::uint64_t covered = region.begin;
  for (auto run = std::ranges::upper_bound(runs, region.begin, {}, &store::image::Run::end);
       run != runs.end() && run->address < region.end; ++run) {
    if (std::min(run->end(), region.end) <= covered) continue;
    const std::uint64_t begin = std::max(run->address, covered);
    covered = std::min(begin + kPieceBytes, region.end);
    const long result = arch::syscall(SYS_fallocate, file->fd(), 0, begin - region.begin, covered - begin);
    if (result < 0 && result != -EOPNOTSUPP) return false;
  }
  return arch::syscall(SYS_mmap, region.begin, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED_NOREPLACE,
                       file->fd(), 0) > 0;
}

// Where nearly every page is in use, filling all wastes next to nothing. A size that the program chose is kept.
bool is_worth_filling(const Region& region, std::uint64_t saved_bytes) {
  const std::size_t bytes = region.end - region.begin;
  return bytes >= 4 * kHugePageBytes && saved_bytes >= bytes / 16 * 15 &&
         !(region.flags & (Region::kHugePages | Region::kNoHugePages));
}

// One file is open at a time, since there may be more than a process may open.
void map_files(const Source& source, const Index& index, const std::vector<std::uint64_t>& saved_bytes) {
  std::vector<std::vector<std::size_t>> regions_of(index.files.size());
  for (std::size_t i = 0; i < index.regions.size(); ++i) {
    if (index.regions[i].kind == Region::Kind::kFile) regions_of[index.regions[i].file].push_back(i);
  }
  for (std::size_t number = 0; number < index.files.size(); ++number) {
    store::image::MappedFile wanted = index.files[number];
    wanted.path = moved_path(source.moves, wanted.path);
    const File file = open_mapped_file(source.objects, wanted);
    try {
      for (const std::size_t i : regions_of[number]) map_region(index.regions[i], file.fd(), saved_bytes[i]);
    } catch (const Failure&) {
      if (errno != EPERM) throw;
      fail("cannot run {}: its file system is mounted noexec; move the job's folder", file.path());
    }
  }
}

}  // namespace

std::uintptr_t find_free_address(const Index& index, std::span<const Mapping> own) {
  std::vector<Range> taken{{arch::kUserSpaceEnd, arch::kUserSpaceEnd}};
  for (const Region& region : index.regions) taken.push_back({region.begin, region.end});
  for (const Mapping& mapping : own) taken.push_back(mapping.range);
  std::ranges::sort(taken, {}, &Range::begin);
  Range widest;
  std::uintptr_t floor = 0;
  for (const Range& range : taken) {
    if (range.begin > floor + widest.size()) widest = {floor, range.begin};
    floor = std::max(floor, range.end);
  }
  return (widest.begin + widest.size() / 2) / kHugePageBytes * kHugePageBytes;
}

void clear_address_space(Range program, Range arena) {
  for (const Range& range : {Range{program.end, arena.begin}, Range{arena.end, arch::kUserSpaceEnd}}) {
    if (system_call(SYS_munmap, range.begin, range.size()) < 0) fail_errno("cannot clear the address space");
  }
}

void map_image(const Source& source, const Index& index, std::uint64_t transit_bytes) {
  const std::vector<std::uint64_t> saved_bytes = saved_bytes_by_region(index);
  map_files(source, index, saved_bytes);
  Prefaulter prefaulter;
  for (std::size_t i = 0; i < index.regions.size(); ++i) {
    const Region& region = index.regions[i];
    if (region.kind == Region::Kind::kFile) continue;
    const std::size_t bytes = region.end - region.begin;
    if (region.flags & Region::kInTransit) {
      if (bytes > transit_bytes && map_on_disk(source.objects, region, index.runs)) continue;
      transit_bytes -= std::min(transit_bytes, bytes);
    }
    map_region(region, -1, saved_bytes[i]);
    if (is_worth_filling(region, saved_bytes[i])) prefaulter.fill(region.begin, bytes);
  }
  load_pages(source.image, index);
  for (std::size_t i = 0; i < index.regions.size(); ++i) {
    const Region& region = index.regions[i];
    if (saved_bytes[i] == 0 || (region.flags & Region::kInTransit)) continue;
    if (system_call(SYS_mprotect, region.begin, region.end - region.begin, region.protection) < 0) {
      fail_errno("cannot protect the memory at {:#x}", region.begin);
    }
  }
}

}  // namespace belay::snapshot::restorer
