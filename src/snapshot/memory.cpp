#include "snapshot/memory.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <arch/cpu.h>
#include <algorithm>

#include "base/error.h"
#include "base/trust.h"

namespace belay::snapshot {
namespace {

void refuse_unsavable(const Mapping& mapping, std::span<const Mapping> all) {
  const std::string& path = mapping.path;
  const bool device = mapping.has_flag("io") || mapping.has_flag("pf") || path.starts_with("anon_inode:") ||
                      path.starts_with("/[aio]") || path.starts_with("socket:") ||
                      (path.starts_with("/dev/") && !path.starts_with("/dev/shm/") && !path.starts_with("/dev/zero") &&
                       !path.starts_with("/dev/hugepages/"));
  if (device) {
    fail("the process has mapped {} ({}), which cannot be saved", is_gpu_device(path) ? "a GPU" : "a device", path);
  }
  if (path.starts_with("/SYSV")) fail("the process has attached System V shared memory, which cannot be saved");
  // This also finds a process that refuse_nameless_sharing() cannot examine, as one in another container.
  if (mapping.shared && mapping.is_writable() && !mapping.has_name() && mapping.mapped_twice_bytes != 0 &&
      std::ranges::count(all, mapping.inode, &Mapping::inode) == 1) {
    fail("the process shares memory ({}) with another, which cannot be saved; use MPI_Win_allocate_shared", path);
  }
}

Area::Kind kind_of(const Mapping& mapping, std::span<const OpenFile> written_files) {
  if (mapping.is_vdso()) return Area::Kind::kVdso;
  if (mapping.stays_shared()) {
    return !mapping.has_name() || mapping.is_writable() ? Area::Kind::kChanging : Area::Kind::kReserved;
  }
  if (!mapping.path.starts_with('/') || mapping.path == "/dev/zero") return Area::Kind::kAnonymous;
  if (std::ranges::count(written_files, mapping.path, &OpenFile::path)) return Area::Kind::kChanging;
  return is_unlinked(mapping.path) ? Area::Kind::kCopied : Area::Kind::kFile;
}

// Appends what is left of a mapping when the sorted `holes` are cut out.
void cut_out(Mapping mapping, std::span<const Range> holes, std::vector<Mapping>& pieces) {
  for (const Range& hole : holes) {
    if (hole.end <= mapping.range.begin || hole.begin >= mapping.range.end) continue;
    if (hole.begin > mapping.range.begin) {
      pieces.push_back(mapping);
      pieces.back().range.end = hole.begin;
    }
    if (hole.end >= mapping.range.end) return;
    mapping.offset += hole.end - mapping.range.begin;
    mapping.range.begin = hole.end;
  }
  pieces.push_back(std::move(mapping));
}

std::vector<Range> sorted(std::vector<Range> ranges) {
  std::erase_if(ranges, [](const Range& range) { return range.size() == 0; });
  std::ranges::sort(ranges, {}, &Range::begin);
  return ranges;
}

std::vector<Range> whole_pages(std::span<const Range> ranges) {
  std::vector<Range> pages;
  for (const Range& range : ranges) {
    if (const Range inner = range.aligned_within(arch::kPageSize); inner.size() != 0) pages.push_back(inner);
  }
  return sorted(std::move(pages));
}

// Appends `area`, split where the sorted `blank` ranges begin and end.
void add_areas(Area area, std::span<const Range> blank, std::vector<Area>& areas) {
  Range& rest = area.mapping.range;
  const auto split_off = [&](std::uintptr_t end, Area::Kind kind) {
    if (end <= rest.begin) return;
    Mapping& piece = areas.emplace_back(Area{area.mapping, kind}).mapping;
    rest.begin = piece.range.end = end;
    piece.private_bytes = kind == Area::Kind::kBlank ? 0 : std::min(piece.private_bytes, piece.range.size());
  };
  auto range = std::ranges::upper_bound(blank, rest.begin, {}, &Range::end);
  if (range == blank.end() || range->begin >= rest.end) return areas.push_back(std::move(area));
  for (; range != blank.end() && range->begin < rest.end; ++range) {
    split_off(range->begin, area.kind);
    split_off(std::min(range->end, rest.end), Area::Kind::kBlank);
  }
  split_off(rest.end, area.kind);
}

}  // namespace

std::vector<Area> survey_memory(const SurveyOptions& options, const heap::Scratch& scratch) {
  const std::string text = read_text(own_proc("smaps"));
  std::vector<Range> holes(options.absent.begin(), options.absent.end());
  for (const auto* extent = scratch.extents(); extent; extent = extent->next) {
    const auto begin = reinterpret_cast<std::uintptr_t>(extent);
    holes.push_back({begin, begin + extent->bytes});
  }
  std::vector<Mapping> reservations;
  holes = sorted(holes);
  std::uintptr_t covered = 0;
  for (const Range& range : sorted({options.reserved.begin(), options.reserved.end()})) {
    if (range.end > covered) cut_out({{std::max(range.begin, covered), range.end}}, holes, reservations);
    covered = std::max(covered, range.end);
  }
  holes.insert(holes.end(), options.reserved.begin(), options.reserved.end());
  holes = sorted(holes);

  std::vector<Mapping> mappings;
  for (Mapping& mapping : parse_mappings(text)) {
    if (!mapping.is_vdso_data()) cut_out(std::move(mapping), holes, mappings);
  }
  for (const Mapping& mapping : mappings) refuse_unsavable(mapping, mappings);
  std::vector<Area> areas;
  const std::vector<Range> blank = whole_pages(options.blank);
  areas.reserve(mappings.size() + reservations.size() + 2 * blank.size());
  for (Mapping& mapping : mappings) {
    const Area::Kind kind = kind_of(mapping, options.written_files);
    add_areas({std::move(mapping), kind}, blank, areas);
  }
  for (Mapping& reservation : reservations) areas.push_back({std::move(reservation), Area::Kind::kReserved});
  std::ranges::sort(areas, {}, [](const Area& area) { return area.mapping.range.begin; });
  return areas;
}

std::vector<Mapping> shared_mappings(std::span<const Area> areas, std::span<const Range> views) {
  std::vector<Mapping> mappings;
  for (const auto& [mapping, kind] : areas) {
    if (mapping.stays_shared() && !std::ranges::count(views, mapping.range.begin, &Range::begin))
      mappings.push_back(mapping);
  }
  return mappings;
}

void restore_shared_mapping(const Mapping& mapping, Reopening& reopening) {
  const Range range = mapping.range;
  const bool writable = mapping.is_writable();
  const std::string path = reopening.where_is(mapping.path);
  Fd named;
  if (mapping.has_name()) {
    // The image has the contents, so a file that was in the old host's memory can be made anew.
    const bool recreate = writable && path.starts_with("/dev/shm/");
    const int flags = (mapping.has_flag("mw") ? O_RDWR : O_RDONLY) | (recreate ? O_CREAT | O_NOFOLLOW : 0);
    named = reopening.lift(system_call(SYS_openat, AT_FDCWD, path.c_str(), flags, 0600), "the mapped file " + path);
    if (writable) refuse_substitute(path);
    if (recreate) arch::syscall(SYS_fallocate, named.get(), 0, mapping.offset, range.size());
  }
  const std::uint64_t end = mapping.offset + range.size();
  const int fd =
      (named ? named : reopening.unlinked_file(mapping.path, mapping.inode, Reopening::Length::kAtLeast, end)).get();
  if (!named || writable) {
    arch::syscall(SYS_mprotect, range.begin, range.size(), PROT_READ);
    write_differences(fd, mapping.offset, range, path);
  }
  if (system_call(SYS_mmap, range.begin, range.size(), mapping.protection, MAP_SHARED | MAP_FIXED, fd, mapping.offset) <
      0) {
    fail_errno("cannot map {}", path);
  }
}

}  // namespace belay::snapshot
