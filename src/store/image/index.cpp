#include "store/image/index.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "base/hash.h"
#include "store/image/file.h"
#include "store/image/image.h"
#include "store/record.h"

namespace belay::store::image {
namespace {

constexpr std::string_view kIndexMagic = "BELAYIMG";
constexpr std::size_t kLargestIndex = std::size_t{1} << 30;  // enough for 6 TiB of dense pages

template <class T>
concept Scalar = std::is_integral_v<T> || std::is_enum_v<T>;

struct Encoder {
  std::string bytes;

  void put(Scalar auto value) { bytes.append(reinterpret_cast<const char*>(&value), sizeof value); }
  void put(const std::string& text) {
    put(std::uint64_t{text.size()});
    bytes += text;
  }
  template <class T>
  void put(const std::vector<T>& items) {
    put(std::uint64_t{items.size()});
    for (const T& item : items) put(item);
  }
  template <class T>
  auto put(const T& record) -> decltype(void(record.fields())) {
    std::apply([this](const auto&... field) { (this->put(field), ...); }, record.fields());
  }
};

struct Decoder {
  std::string_view bytes;
  const std::string& path;

  void require(bool condition) const {
    if (!condition) damaged(path, "its contents make no sense");
  }
  std::string_view take(std::uint64_t count) {
    require(count <= bytes.size());
    const std::string_view taken = bytes.substr(0, count);
    bytes.remove_prefix(count);
    return taken;
  }
  std::uint64_t count() {
    std::uint64_t value = 0;
    get(value);
    require(value <= bytes.size());
    return value;
  }

  void get(Scalar auto& value) { std::memcpy(&value, take(sizeof value).data(), sizeof value); }
  void get(std::string& text) { text = take(count()); }
  template <class T>
  void get(std::vector<T>& items) {
    items.resize(count());
    for (T& item : items) get(item);
  }
  template <class T>
  auto get(T& record) -> decltype(void(record.fields())) {
    std::apply([this](auto&... field) { (this->get(field), ...); }, record.fields());
  }
};

bool regions_are_sound(const Index& index) {
  std::uint64_t floor = 0;
  for (const Region& region : index.regions) {
    if (region.begin < floor || region.begin >= region.end || (region.begin | region.end) % kPageBytes) return false;
    if (region.kind > Region::Kind::kVdso) return false;
    if (region.kind == Region::Kind::kFile && region.file >= index.files.size()) return false;
    floor = region.end;
  }
  return true;
}

bool names_are_sound(const Index& index) {
  const auto is_plain = [](const std::string& name) { return name.find('/') == std::string::npos; };
  return is_plain(index.foreign.package) && std::ranges::all_of(index.foreign.files, is_plain, &Object::name) &&
         std::ranges::all_of(index.files, is_plain, [](const MappedFile& file) { return file.object.name; });
}

bool pack_is_sound(const Pack& pack) {
  std::uint64_t offset = 0;
  for (const Block& block : pack.blocks) {
    const std::size_t plain = block.pages * kPageBytes;
    if (block.offset != offset || block.pages > kBlockPages || block.codec > Codec::kShuffledZstd) return false;
    if (block.codec == Codec::kRaw ? block.bytes != plain : block.bytes > plain) return false;
    offset += block.bytes;
  }
  return true;
}

bool runs_are_sound(const Index& index) {
  auto region = index.regions.begin();
  std::uint64_t floor = 0;
  for (const Run& run : index.runs) {
    if (run.address < floor || run.address % kPageBytes || run.end() <= run.address) return false;
    if (run.pack >= index.packs.size() || run.block >= index.packs[run.pack].blocks.size()) return false;
    if (run.slot + run.pages > index.packs[run.pack].blocks[run.block].pages) return false;
    for (floor = run.address; floor < run.end(); floor = std::min(run.end(), region->end)) {
      while (region != index.regions.end() && region->end <= floor) ++region;
      if (region == index.regions.end() || region->begin > floor) return false;
    }
  }
  return index.hashes_bytes == 0 || index.hashes_bytes == index.pages() * sizeof(Hash128);
}

}  // namespace

std::uint64_t Index::pages() const {
  std::uint64_t total = 0;
  for (const Run& run : runs) total += run.pages;
  return total;
}

std::string index_path(const std::string& image) { return image + "/index"; }
std::string hashes_path(const std::string& image) { return image + "/hashes"; }
std::string pack_path(const std::string& image, std::uint32_t number) {
  return fmt::format("{}/pages.{}", image, number);
}

std::string encode(const Index& index) {
  Encoder out{std::string(kIndexMagic)};
  out.put(kFormatVersion);
  out.put(index);
  out.put(checksum(out.bytes));
  if (out.bytes.size() > kLargestIndex) fail("the image's index would pass the limit of {} MiB", kLargestIndex >> 20);
  return std::move(out.bytes);
}

Index decode_index(std::string_view bytes, const std::string& path) {
  std::uint64_t sum = 0;
  if (bytes.size() < sizeof sum) damaged(path, "it is cut short");
  Decoder{bytes.substr(bytes.size() - sizeof sum), path}.get(sum);
  bytes.remove_suffix(sizeof sum);
  if (sum != checksum(bytes)) damaged(path, "its checksum is wrong");

  Decoder in{bytes, path};
  in.require(in.take(kIndexMagic.size()) == kIndexMagic);
  std::uint32_t version = 0;
  in.get(version);
  if (version > kFormatVersion) {
    throw TooNew(fmt::format("{} has format {}, and this Belay reads up to {}; use the Belay that wrote it", path,
                             version, kFormatVersion));
  }
  Index index;
  in.get(index);
  in.require(in.bytes.empty() && regions_are_sound(index) && names_are_sound(index) &&
             std::ranges::all_of(index.packs, pack_is_sound) && runs_are_sound(index));
  return index;
}

Index read_index(const std::string& image) {
  const File file = File::open_stored(index_path(image));
  if (file.stamp().size > kLargestIndex) {
    damaged(file.path(), fmt::format("it is larger than the limit of {} MiB", kLargestIndex >> 20));
  }
  return decode_index(file.read_all(), file.path());
}

}  // namespace belay::store::image
