#include "store/image/writer.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/fault_point.h"
#include "store/image/image.h"

namespace belay::store::image {
namespace {

constexpr std::uint64_t kSmallestSharing = 16 << 20;
constexpr std::size_t kMostLinkedPacks = 8;
constexpr std::size_t kWriteBehindBytes = 4 << 20;

File create_pack(const std::string& image) {
  make_folder(image);
  return File::open(pack_path(image, 0), O_WRONLY | O_CREAT | O_EXCL);
}

bool mostly_dead(const Pack& pack, std::uint64_t live_pages) {
  std::uint64_t pages = 0;
  for (const Block& block : pack.blocks) pages += block.pages;
  return live_pages == 0 || 2 * live_pages < pages;
}

bool continues(const Run& run, const Run& page) {
  return run.end() == page.address && run.pack == page.pack && run.block == page.block &&
         run.slot + run.pages == page.slot;
}

}  // namespace

ImageWriter::ImageWriter(Options options, PageSource source)
    : options_(std::move(options)),
      source_(std::move(source)),
      compressor_(options_.disk_bytes_per_second),
      pack_(create_pack(options_.image)),
      staged_(new char[kBlockBytes]),
      packs_(1) {
  try {
    if (!options_.base.empty()) adopt_base();
  } catch (const Failure&) {
    base_runs_.clear();  // so every page is written
  }
}

void ImageWriter::adopt_base() {
  Index base = read_index(options_.base);
  if (base.hashes_bytes == 0) return;
  base_hashes_ = File::open_stored(hashes_path(options_.base), base.hashes_bytes).read_all();
  if (checksum(base_hashes_) != base.hashes_checksum) return;

  std::vector<std::uint64_t> live(base.packs.size());
  for (const Run& run : base.runs) live[run.pack] += run.pages;
  std::vector<std::size_t> fullest(base.packs.size());
  std::iota(fullest.begin(), fullest.end(), 0);
  std::ranges::sort(fullest, [&](auto a, auto b) { return live[a] > live[b]; });

  std::vector<std::uint8_t> kept_as(base.packs.size());
  for (const std::size_t old : fullest) {
    Pack& pack = base.packs[old];
    if (packs_.size() > kMostLinkedPacks || mostly_dead(pack, live[old])) continue;
    const std::string from = pack_path(options_.base, pack.number);
    const std::optional<Stamp> stamp = stamp_of(from);
    if (!stamp || stamp->size != pack.bytes() || stamp->modified != pack.modified) continue;
    pack.number = packs_.size();
    const std::string to = pack_path(options_.image, pack.number);
    if (system_call(SYS_linkat, AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), 0) < 0) continue;
    kept_as[old] = packs_.size();
    packs_.push_back(std::move(pack));
  }

  base_runs_ = std::move(base.runs);
  base_first_page_.reserve(base_runs_.size());
  std::uint64_t pages = 0;
  for (Run& run : base_runs_) {
    run.pack = kept_as[run.pack];
    base_first_page_.push_back(std::exchange(pages, pages + run.pages));
  }
}

std::optional<ImageWriter::Page> ImageWriter::base_page(std::uint64_t address) const {
  const auto run = std::ranges::upper_bound(base_runs_, address, {}, &Run::end);
  if (run == base_runs_.end() || run->address > address) return std::nullopt;
  const std::uint64_t skipped = (address - run->address) / kPageBytes;
  Page page{{address, run->block, run->pack, static_cast<std::uint8_t>(run->slot + skipped), 1}, {}};
  const std::uint64_t number = base_first_page_[run - base_runs_.begin()] + skipped;
  std::memcpy(&page.hash, base_hashes_.data() + number * sizeof page.hash, sizeof page.hash);
  return page;
}

// The copy is what gets hashed and written, since the kernel or another process may change the original meanwhile.
bool ImageWriter::stage(Page& page) {
  char* slot = staged_.get() + staged_pages_ * kPageBytes;
  if (!source_(page.place.address, slot)) return false;
  page.hash = hash_128(slot, kPageBytes);
  return true;
}

void ImageWriter::append(Page& page) {
  page.place = {page.place.address, static_cast<std::uint32_t>(packs_[0].blocks.size()), 0, staged_pages_, 1};
  if (++staged_pages_ == kBlockPages) flush();
}

void ImageWriter::add(std::uint64_t address) {
  Page page{{address}, {}};
  if (!stage(page)) return;
  const std::optional<Page> old = base_page(address);
  const bool same = old && old->hash == page.hash;
  if (old && !same) ++result_.rewritten_pages;
  if (same && old->place.pack != 0) {
    page = *old;
  } else {
    append(page);
  }
  pages_.push_back(page);
}

void ImageWriter::flush() {
  if (staged_pages_ == 0) return;
  const auto [codec, bytes] = compressor_.compress({staged_.get(), staged_pages_ * kPageBytes});
  const std::uint64_t offset = packs_[0].bytes();
  pack_.write_at(offset, bytes);
  packs_[0].blocks.push_back({offset, static_cast<std::uint32_t>(bytes.size()), staged_pages_, codec, checksum(bytes)});
  staged_pages_ = 0;
  if (offset == 0) fault_point("image.pages");
  if (options_.write_behind && offset / kWriteBehindBytes != packs_[0].bytes() / kWriteBehindBytes) pack_.start_sync();
}

void ImageWriter::drop_dead_packs() {
  std::vector<std::uint64_t> live(packs_.size());
  std::vector<bool> needed(packs_.size());
  for (std::size_t i = 0; i < pages_.size(); ++i) {
    ++live[pages_[i].place.pack];
    if (i < settled_) needed[pages_[i].place.pack] = true;
  }
  for (std::size_t pack = 0; pack < packs_.size(); ++pack) {
    if (pack == 0 || !mostly_dead(packs_[pack], live[pack])) needed[pack] = true;
  }

  std::vector<Pack> kept;
  std::vector<std::uint8_t> kept_as(packs_.size());
  std::uint8_t count = 0;
  for (std::size_t pack = 0; pack < packs_.size(); ++pack) kept_as[pack] = needed[pack] ? count++ : 0;
  for (Page& page : pages_) {
    if (needed[page.place.pack]) {
      page.place.pack = kept_as[page.place.pack];
    } else if (stage(page)) {
      append(page);
    } else {
      page.place.pages = 0;
    }
  }
  flush();
  for (Pack& pack : packs_) {
    if (needed[pack.number]) {
      kept.push_back(std::move(pack));
    } else {
      system_call(SYS_unlinkat, AT_FDCWD, pack_path(options_.image, pack.number).c_str(), 0);
    }
  }
  packs_ = std::move(kept);
}

void ImageWriter::list_pages(Index& index) {
  const auto address = [](const Page& page) { return page.place.address; };
  if (!std::ranges::is_sorted(pages_, {}, address)) std::ranges::sort(pages_, {}, address);
  std::string hashes;
  hashes.reserve(pages_.size() * sizeof(Page::hash));
  for (const Page& page : pages_) {
    if (page.place.pages == 0) continue;
    hashes.append(reinterpret_cast<const char*>(&page.hash), sizeof page.hash);
    if (!index.runs.empty() && continues(index.runs.back(), page.place)) {
      ++index.runs.back().pages;
    } else {
      index.runs.push_back(page.place);
    }
  }
  if (index.pages() * kPageBytes < kSmallestSharing) return;
  index.hashes_bytes = hashes.size();
  index.hashes_checksum = checksum(hashes);
  result_.unsynced.push_back(write_file(hashes_path(options_.image), hashes));
}

File ImageWriter::write_file(const std::string& path, std::string_view bytes) {
  File file = File::open(path, O_WRONLY | O_CREAT | O_EXCL);
  file.write_at(0, bytes);
  if (options_.write_behind) file.start_sync();
  result_.bytes += bytes.size();
  return file;
}

ImageWriter::Result ImageWriter::finish(Index index) {
  drop_dead_packs();
  if (options_.write_behind) pack_.start_sync();
  packs_[0].modified = pack_.stamp().modified;
  result_.bytes += packs_[0].bytes();
  result_.unsynced.push_back(std::move(pack_));
  for (const Pack& linked : std::span(packs_).subspan(1)) {  // the base may not have been synced
    result_.unsynced.push_back(File::open(pack_path(options_.image, linked.number), O_RDONLY));
  }
  list_pages(index);
  index.packs = std::move(packs_);
  fault_point("image.index");
  result_.unsynced.push_back(write_file(index_path(options_.image), encode(index)));
  for (const char* folder : {"", "/.."}) result_.unsynced.push_back(File::open(options_.image + folder, O_RDONLY));
  return std::move(result_);
}

}  // namespace belay::store::image
