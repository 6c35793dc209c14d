#include "store/image/reader.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "store/image/compression.h"
#include "store/image/file.h"
#include "store/image/image.h"

namespace belay::store::image {
namespace {

class BlockReader {
 public:
  // Returns `into`, or else a buffer that is valid until the next call.
  const char* read(const File& pack, const Block& block, char* into = nullptr) {
    if (!into) into = plain_.get();
    char* stored = block.codec == Codec::kRaw ? into : stored_.get();
    const std::string_view bytes(stored, pack.read_at(block.offset, stored, block.bytes));
    if (bytes.size() != block.bytes || checksum(bytes) != block.checksum ||
        (stored != into && !decompressor_.expand(block.codec, bytes, {into, block.pages * kPageBytes}))) {
      damaged(pack.path(), fmt::format("the block at byte {} has a wrong checksum", block.offset));
    }
    return into;
  }

 private:
  Decompressor decompressor_;
  std::unique_ptr<char[]> stored_{new char[kBlockBytes]};
  std::unique_ptr<char[]> plain_{new char[kBlockBytes]};
};

File open_pack(const std::string& image, const Pack& pack) {
  File file = File::open_stored(pack_path(image, pack.number), pack.bytes());
  arch::syscall(SYS_fadvise64, file.fd(), 0, 0, POSIX_FADV_SEQUENTIAL);
  return file;
}

}  // namespace

void load_pages(const std::string& image, const Index& index) {
  std::vector<Run> runs = index.runs;
  std::ranges::sort(runs, {}, [](const Run& run) { return std::uint64_t{run.pack} << 32 | run.block; });
  std::vector<File> packs;
  packs.reserve(index.packs.size());
  for (const Pack& pack : index.packs) packs.push_back(open_pack(image, pack));

  BlockReader reader;
  const Block* buffered = nullptr;
  const char* buffer = nullptr;
  for (const Run& run : runs) {
    const Block& block = index.packs[run.pack].blocks[run.block];
    char* memory = reinterpret_cast<char*>(run.address);
    const std::size_t bytes = run.pages * kPageBytes;
    if (run.pages > 1) arch::syscall(SYS_madvise, memory, bytes, MADV_POPULATE_WRITE);  // cheaper than a fault a page
    if (run.pages == block.pages) {
      reader.read(packs[run.pack], block, memory);
      continue;
    }
    if (std::exchange(buffered, &block) != &block) buffer = reader.read(packs[run.pack], block);
    std::memcpy(memory, buffer + run.slot * kPageBytes, bytes);
  }
}

void verify_pages(const std::string& image, const Index& index) {
  BlockReader reader;
  for (const Pack& pack : index.packs) {
    const File file = open_pack(image, pack);
    for (const Block& block : pack.blocks) reader.read(file, block);
  }
}

}  // namespace belay::store::image
