// The index of an image: the address space of the process, and where each saved page lies. docs/image-format.md
// describes the same, byte by byte. Any change to these structs is a new kFormatVersion, but for a flag that a reader
// may ignore.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/fields.h"

namespace belay::store::image {

inline constexpr std::uint32_t kFormatVersion = 1;
inline constexpr std::size_t kPageBytes = 4096;
inline constexpr std::size_t kBlockPages = 64;
inline constexpr std::size_t kBlockBytes = kBlockPages * kPageBytes;

// What a file looked like. One that still does has not been touched.
struct Stamp {
  std::uint64_t size = 0;
  std::uint64_t inode = 0;
  std::int64_t modified = 0;  // nanoseconds
  std::int64_t changed = 0;
  bool operator==(const Stamp&) const = default;
  BELAY_FIELDS(size, inode, modified, changed)
};

// The copy of a mapped file's first `bytes` in the job's objects folder.
struct Object {
  std::string name;  // empty if there is no copy
  std::uint64_t bytes = 0;
  std::uint64_t checksum = 0;
  BELAY_FIELDS(name, bytes, checksum)
};

struct MappedFile {
  std::string path;
  Stamp stamp;
  Object object;
  BELAY_FIELDS(path, stamp, object)
};

// One private mapping. Pages that no run covers are zero, or the file's.
struct Region {
  enum class Kind : std::uint8_t { kAnonymous, kFile, kVdso };
  enum Flag : std::uint32_t {
    kGrowsDown = 1,
    kNoReserve = 2,
    kHugePages = 4,
    kNoHugePages = 8,
    kDontFork = 16,
    kWipeOnFork = 32,
    kDontDump = 64,
    kInTransit = 128,  // the restored process copies it to a file, and then unmaps it
  };

  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  Kind kind = Kind::kAnonymous;
  std::uint8_t protection = 0;
  std::uint32_t flags = 0;
  std::uint32_t file = 0;
  std::uint64_t offset = 0;
  BELAY_FIELDS(begin, end, kind, protection, flags, file, offset)
};

enum class Codec : std::uint8_t { kRaw, kLz4, kZstd, kShuffledZstd };

// Up to kBlockPages pages, compressed together.
struct Block {
  std::uint64_t offset = 0;
  std::uint32_t bytes = 0;
  std::uint8_t pages = 0;
  Codec codec = Codec::kRaw;
  std::uint64_t checksum = 0;  // of the stored bytes
  BELAY_FIELDS(offset, bytes, pages, codec, checksum)
};

// A file of blocks, end to end. Those taken over from earlier images also hold pages that no run uses any more.
struct Pack {
  std::uint32_t number = 0;
  std::int64_t modified = 0;
  std::vector<Block> blocks;
  std::uint64_t bytes() const { return blocks.empty() ? 0 : blocks.back().offset + blocks.back().bytes; }
  BELAY_FIELDS(number, modified, blocks)
};

// Pages that are adjacent both in memory and in one block.
struct Run {
  std::uint64_t address = 0;
  std::uint32_t block = 0;
  std::uint8_t pack = 0;
  std::uint8_t slot = 0;
  std::uint8_t pages = 0;
  std::uint64_t end() const { return address + pages * kPageBytes; }
  BELAY_FIELDS(address, block, pack, slot, pages)
};

// What another checkpoint package has written in place of regions and packs.
struct Foreign {
  std::string package;             // empty in Belay's own images; the program belay-PACKAGE restores it
  std::vector<std::string> notes;  // that program's own
  std::vector<Object> files;       // in the image's folder
  BELAY_FIELDS(package, notes, files)
};

struct Index {
  std::uint64_t checkpoint = 0;
  std::string machine;
  std::string cpu_features;
  std::uint64_t entry = 0;  // the function that the restorer jumps to
  std::vector<MappedFile> files;
  std::vector<Region> regions;  // by address
  std::vector<Pack> packs;
  std::vector<Run> runs;  // by address
  std::uint64_t hashes_bytes = 0;
  std::uint64_t hashes_checksum = 0;
  Foreign foreign;
  std::uint64_t pages() const;
  BELAY_FIELDS(checkpoint, machine, cpu_features, entry, files, regions, packs, runs, hashes_bytes, hashes_checksum,
               foreign)
};

std::string index_path(const std::string& image);
std::string hashes_path(const std::string& image);
std::string pack_path(const std::string& image, std::uint32_t number);

std::string encode(const Index& index);

// Every reference in the result is in range. They throw Damaged, or TooNew (store/record.h).
Index decode_index(std::string_view bytes, const std::string& path);
Index read_index(const std::string& image);

}  // namespace belay::store::image
