#include "transport/shm/ring.h"

#include <gtest/gtest.h>

#include <cstring>
#include <deque>
#include <random>

namespace belay::transport {

// Payloads are made of words that look like headers of either lap, which is the worst that stale bytes can be.
TEST(Ring, GivesBackExactlyWhatWasWrittenWhateverTheStaleBytes) {
  constexpr std::size_t kLines = 32;
  constexpr std::size_t kLongestWords = 120;
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    std::vector<std::uint32_t> memory((kLines * RingEnd::kLine) / 4 + kLongestWords + 1);
    RingProgress progress{};
    RingWriter writer(reinterpret_cast<std::byte*>(memory.data()), kLines * RingEnd::kLine, &progress);
    RingReader reader(reinterpret_cast<std::byte*>(memory.data()), kLines * RingEnd::kLine, &progress);
    std::deque<std::vector<std::uint32_t>> expected;

    for (int step = 0; step < 3000; ++step) {
      if (random() % 2 == 0) {
        std::vector<std::uint32_t> words(1 + random() % (random() % 2 == 0 ? 8 : kLongestWords));
        for (auto& word : words) word = (1 + random() % 2) << 30 | random() % 64;
        std::byte* room = writer.reserve(4 * words.size());
        // A writer that has found the ring full does not look again at once.
        for (int tries = 0; !room && expected.empty() && tries < 1'000'000; ++tries) {
          room = writer.reserve(4 * words.size());
        }
        ASSERT_TRUE(room || !expected.empty()) << "an empty ring had no room; seed " << seed;
        if (!room) continue;
        std::memcpy(room, words.data(), 4 * words.size());
        writer.commit(4 * words.size());
        expected.push_back(words);
        continue;
      }
      const auto frame = reader.front();
      ASSERT_EQ(!frame, expected.empty()) << "seed " << seed;
      if (expected.empty()) continue;
      ASSERT_EQ(frame.bytes(), 4 * expected.front().size()) << "seed " << seed;
      ASSERT_EQ(std::memcmp(frame.data(), expected.front().data(), frame.bytes()), 0) << "seed " << seed;
      reader.pop(frame);
      expected.pop_front();
    }
  }
}

}  // namespace belay::transport
