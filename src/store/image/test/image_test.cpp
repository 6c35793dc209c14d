#include "store/image/image.h"

#include <fcntl.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <random>

#include "base/path.h"
#include "store/image/reader.h"
#include "store/image/writer.h"

namespace belay::store::image {
namespace {

constexpr std::size_t kPages = 4200;  // enough for images to share pages

class ImageTest : public testing::Test {
 protected:
  ImageTest() { EXPECT_TRUE(mkdtemp(folder_.data())); }
  ~ImageTest() override { remove_tree(folder_); }

  char* page(std::size_t number) { return first_page_ + number * kPageBytes; }
  std::string_view memory(std::size_t pages) { return {page(0), pages * kPageBytes}; }

  void fill_with_noise(std::size_t number) {
    for (std::size_t at = 0; at < kPageBytes; at += 8) *reinterpret_cast<std::uint64_t*>(page(number) + at) = random_();
  }

  std::string write(const std::string& name, std::size_t pages, const std::string& base = "", double disk = 1e9) {
    const auto copy = [](std::uint64_t address, char* to) {
      return std::memcpy(to, reinterpret_cast<const char*>(address), kPageBytes) != nullptr;
    };
    ImageWriter writer({folder_ + "/" + name, base, disk, false}, copy);
    const auto begin = reinterpret_cast<std::uint64_t>(page(0));
    for (std::size_t number = pages; number-- > 0;) writer.add(begin + (number + 70) % pages * kPageBytes);
    writer.finish({.regions = {{begin, begin + pages * kPageBytes}}});
    return folder_ + "/" + name;
  }

  void expect_round_trip(const std::string& image, std::size_t pages) {
    const std::uint64_t expected = checksum(memory(pages));
    std::memset(page(0), 0, pages * kPageBytes);
    verify(image);
    load_pages(image, read_index(image));
    EXPECT_EQ(checksum(memory(pages)), expected);
  }

  std::string folder_ = testing::TempDir() + "image-XXXXXX";
  std::string storage_ = std::string((kPages + 1) * kPageBytes, '\0');
  char* first_page_ = storage_.data() + -reinterpret_cast<std::uintptr_t>(storage_.data()) % kPageBytes;
  std::mt19937_64 random_{1};  // NOLINT(cert-msc51-cpp)
};

TEST_F(ImageTest, CompressesWhereItPays) {
  constexpr std::size_t kFew = 2 * kBlockPages;
  const auto codec = [&](const std::string& name, double disk) {
    const std::string image = write(name, kFew, "", disk);
    expect_round_trip(image, kFew);
    return read_index(image).packs[0].blocks[0].codec;
  };
  for (std::size_t number = 0; number < kFew; ++number) page(number)[number] = 1;
  EXPECT_EQ(codec("sparse", 1e9), Codec::kLz4);
  for (std::size_t i = 0; i < kFew * kPageBytes / 8; ++i) {
    reinterpret_cast<double*>(page(0))[i] = 2 + std::sin(1e-5 * static_cast<double>(i));
  }
  EXPECT_EQ(codec("smooth", 1e9), Codec::kRaw);
  EXPECT_EQ(codec("smooth on a slow disk", 2e7), Codec::kShuffledZstd);
  for (std::size_t number = 0; number < kFew; ++number) fill_with_noise(number);
  EXPECT_EQ(codec("noise on a slow disk", 2e7), Codec::kRaw);
}

TEST_F(ImageTest, AnyChainOfChangesComesBackInBoundedSpace) {
  for (std::size_t number = 0; number < kPages; ++number) fill_with_noise(number);
  std::string base;
  for (int round = 0; round < 16; ++round) {
    for (auto changes = random_() % (round % 5 == 4 ? kPages : 100); changes > 0; --changes) {
      fill_with_noise(random_() % kPages);
    }
    const std::string image = write(std::to_string(round), kPages, base);
    if (!base.empty()) remove_tree(base);
    expect_round_trip(base = image, kPages);
    const Index index = read_index(image);
    std::uint64_t bytes = 0;
    for (const Pack& pack : index.packs) bytes += pack.bytes();
    EXPECT_LE(bytes, 2 * kPages * kPageBytes);
    EXPECT_LE(index.packs.size(), 9);
  }
}

TEST_F(ImageTest, EveryByteIsUnderAChecksum) {
  const std::string image = write("image", 3);
  for (const std::string& path : {index_path(image), pack_path(image, 0)}) {
    const File file = File::open(path, O_RDWR);
    const std::string bytes = file.read_all();
    for (std::size_t at = 0; at < bytes.size(); ++at) {
      file.write_at(at, std::string(1, static_cast<char>(bytes[at] ^ 1)));
      EXPECT_THROW(verify(image), Damaged) << path << " at " << at;
      file.write_at(at, bytes.substr(at, 1));
    }
  }
  verify(image);
}

TEST_F(ImageTest, NonsenseUnderARightChecksumIsRefusedOrInRange) {
  const std::string image = write("image", kBlockPages + 3);
  const std::string sound = encode(read_index(image));
  int refused = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::string bytes = sound.substr(0, sound.size() - 8);
    for (int i = 0; i <= trial % 3; ++i) bytes[random_() % bytes.size()] = static_cast<char>(random_());
    const std::uint64_t sum = checksum(bytes);
    try {
      const Index index = decode_index(bytes.append(reinterpret_cast<const char*>(&sum), sizeof sum), "index");
      for (const auto& run : index.runs) {
        ASSERT_LE(run.slot + run.pages, index.packs.at(run.pack).blocks.at(run.block).pages);
        ASSERT_TRUE(run.address >= index.regions.at(0).begin && run.end() <= index.regions.at(0).end);
      }
    } catch (const Failure&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

}  // namespace
}  // namespace belay::store::image
