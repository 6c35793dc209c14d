#include "store/image/image.h"

#include <arch/cpu_features.h>

#include "base/split.h"
#include "store/image/file.h"
#include "store/image/objects.h"
#include "store/image/reader.h"

namespace belay::store::image {

Summary summarize(const std::string& image) {
  const Index index = read_index(image);
  for (const Pack& pack : index.packs) File::open_stored(pack_path(image, pack.number), pack.bytes());
  if (index.hashes_bytes) File::open_stored(hashes_path(image), index.hashes_bytes);
  for (const Object& file : index.foreign.files) File::open_stored(image + "/" + file.name, file.bytes);
  Summary summary{index.checkpoint, index.pages() * kPageBytes, {}, index.cpu_features};
  for (const MappedFile& file : index.files) {
    if (!file.object.name.empty()) summary.objects.push_back(file.object.name);
  }
  return summary;
}

void verify(const std::string& image) {
  const Index index = read_index(image);
  verify_pages(image, index);
  for (const auto& [name, bytes, sum] : index.foreign.files) {
    const File file = File::open_stored(fmt::format("{}/{}", image, name), bytes);
    if (checksum_file(file, bytes) != sum) damaged(file.path(), "its checksum is wrong");
  }
  if (index.hashes_bytes == 0) return;
  const File hashes = File::open_stored(hashes_path(image), index.hashes_bytes);
  if (checksum(hashes.read_all()) != index.hashes_checksum) damaged(hashes.path(), "its checksum is wrong");
}

void check_cpu(const std::string& cpu_features) {
  const std::string own = arch::cpu_features();
  const std::vector<std::string_view> present = split(own, " ");
  std::string missing;
  for (const std::string_view name : split(cpu_features, " ")) {
    if (std::ranges::count(present, name) == 0) missing.append(" ").append(name);
  }
  if (!missing.empty()) {
    fail("this host's CPU lacks{}, which the checkpointed process may use; restart on a CPU like the first", missing);
  }
}

}  // namespace belay::store::image
