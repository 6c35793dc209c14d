#include "store/image/objects.h"

#include <fcntl.h>
#include <sys/file.h>
#define XXH_STATIC_LINKING_ONLY  // hash state on the stack
#include <xxhash.h>

#include <algorithm>
#include <memory>

#include "base/fault_point.h"
#include "base/trust.h"
#include "store/image/image.h"

namespace belay::store::image {
namespace {

constexpr std::size_t kObjectsAtOnce = 32;

struct Trailer {
  std::uint64_t bytes;
  std::uint64_t checksum;
};

std::uint64_t padded(std::uint64_t bytes) { return (bytes + kPageBytes - 1) / kPageBytes * kPageBytes; }

std::optional<Trailer> read_trailer(const File& file) {
  Trailer trailer{};
  const std::uint64_t size = file.stamp().size;
  if (size < sizeof trailer) return std::nullopt;
  file.read_at(size - sizeof trailer, &trailer, sizeof trailer);
  if (trailer.bytes > size || padded(trailer.bytes) + sizeof trailer != size) return std::nullopt;
  return trailer;
}

// The trailer's checksum, once the contents are found to match it.
std::uint64_t verified_checksum(const File& file) {
  const std::optional<Trailer> trailer = read_trailer(file);
  if (!trailer) damaged(file.path(), "it has the wrong size");
  const std::uint64_t padding_bytes = padded(trailer->bytes) - trailer->bytes;
  char padding[kPageBytes];
  file.read_at(trailer->bytes, padding, padding_bytes);
  if (std::any_of(padding, padding + padding_bytes, std::identity()) ||
      checksum_file(file, trailer->bytes) != trailer->checksum) {
    damaged(file.path(), "its checksum is wrong");
  }
  return trailer->checksum;
}

// A process that was restored from an object maps that, and it needs no second copy.
std::string object_name(const std::string& objects, const MappedFile& file) {
  std::string name = file.path.substr(file.path.rfind('/') + 1);
  if (stamp_of(objects + "/" + name) == file.stamp) return name;
  const std::string key =
      fmt::format("{} {} {} {}", file.path, file.stamp.size, file.stamp.modified, file.object.bytes);
  return fmt::format("{}-{:016x}", name.substr(0, 200), checksum(key));
}

class ObjectKeeper {
 public:
  explicit ObjectKeeper(const std::string& objects) : objects_(objects) {}

  // False if another rank is making this copy and `wait` is not set.
  bool keep(MappedFile& file, bool wait) {
    if (find(file.object)) return true;
    make_folder(objects_);
    File copy = File::open(path_of(file.object) + ".part", O_WRONLY | O_CREAT);
    // The lock only saves work. Where a file system has none, ranks write the same bytes to the same places.
    if (system_call(SYS_flock, copy.fd(), wait ? LOCK_EX : LOCK_EX | LOCK_NB) < 0 && errno == EAGAIN) return false;
    if (find(file.object)) {
      system_call(SYS_unlinkat, AT_FDCWD, copy.path().c_str(), 0);
      return true;
    }
    const File original = File::open(file.path, O_RDONLY);
    const Trailer trailer{file.object.bytes, checksum_file(original, file.object.bytes, &copy)};
    if (const Stamp now = original.stamp(); now.inode != file.stamp.inode || now.modified != file.stamp.modified) {
      fail("{} is mapped and changed during the checkpoint; try again", file.path);
    }
    fault_point("image.object");
    copy.write_at(padded(trailer.bytes), {reinterpret_cast<const char*>(&trailer), sizeof trailer});
    copy.start_sync();
    file.object.checksum = trailer.checksum;
    copies_.emplace_back(std::move(copy), path_of(file.object));
    if (wait || copies_.size() == kObjectsAtOnce) commit();
    return true;
  }

  void commit() {
    for (const auto& [copy, path] : copies_) copy.sync();
    for (const auto& [copy, path] : copies_) {
      if (system_call(SYS_renameat, AT_FDCWD, copy.path().c_str(), AT_FDCWD, path.c_str()) < 0 && !stamp_of(path)) {
        fail_errno("cannot create {}", path);
      }
    }
    if (!copies_.empty()) File::open(objects_, O_RDONLY).sync();
    copies_.clear();
  }

 private:
  std::string path_of(const Object& object) const { return objects_ + "/" + object.name; }

  bool find(Object& object) const {
    const std::optional<File> file = File::try_open(path_of(object), O_RDONLY);
    const std::optional<Trailer> trailer = file ? read_trailer(*file) : std::nullopt;
    if (trailer) object = {object.name, trailer->bytes, trailer->checksum};
    return trailer.has_value();
  }

  const std::string& objects_;
  std::vector<std::pair<File, std::string>> copies_;
};

bool is_unchanged(const File& original, const MappedFile& file) {
  const Stamp now = original.stamp();
  if (now == file.stamp) return true;
  // Whoever has put an equal file there could change it once it is mapped.
  if (now.size != file.stamp.size || is_substitute(file.path)) return false;
  if (file.object.name.empty()) return now.modified == file.stamp.modified;
  return checksum_file(original, file.object.bytes) == file.object.checksum;
}

}  // namespace

std::uint64_t checksum_file(const File& file, std::uint64_t bytes, const File* copy) {
  char buffer[16 * kPageBytes];
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  for (std::uint64_t offset = 0; offset < bytes; offset += sizeof buffer) {
    const std::size_t wanted = std::min<std::uint64_t>(sizeof buffer, bytes - offset);
    std::fill(buffer + file.read_at(offset, buffer, wanted), buffer + padded(wanted), 0);
    XXH3_64bits_update(&state, buffer, padded(wanted));
    if (copy) copy->write_at(offset, {buffer, padded(wanted)});
  }
  XXH3_64bits_update(&state, &bytes, sizeof bytes);
  return XXH3_64bits_digest(&state);
}

void keep_objects(const std::string& objects, std::span<MappedFile> files) {
  ObjectKeeper keeper(objects);
  std::vector<MappedFile*> busy;
  for (MappedFile& file : files) {
    if (file.object.bytes == 0) continue;
    file.object.name = object_name(objects, file);
    if (!keeper.keep(file, false)) busy.push_back(&file);
  }
  keeper.commit();  // first, so that no rank waits while it holds a lock
  for (MappedFile* file : busy) keeper.keep(*file, true);
}

File open_mapped_file(const std::string& objects, const MappedFile& file) {
  std::optional<File> original = File::try_open(file.path, O_RDONLY | O_NONBLOCK);
  if (original && is_unchanged(*original, file)) return std::move(*original);
  if (file.object.name.empty()) {
    fail("the mapped file {} {}; put the original back and restart", file.path,
         original ? "has changed since the checkpoint" : "cannot be opened");
  }
  File copy = File::open_stored(objects + "/" + file.object.name);
  if (verified_checksum(copy) != file.object.checksum) damaged(copy.path(), "it is not the copy that the image used");
  return copy;
}

void verify_object(const std::string& objects, const std::string& name) {
  verified_checksum(File::open_stored(objects + "/" + name));
}

}  // namespace belay::store::image
