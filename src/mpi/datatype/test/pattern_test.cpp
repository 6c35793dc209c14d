// Random patterns against the plain list of the offsets of their bytes.
#include "mpi/datatype/pattern.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <rapidcheck/gtest.h>

#include <algorithm>

namespace belay::mpi {
namespace {

struct Modelled {
  Pattern pattern;
  std::vector<std::int64_t> offsets;

  void add(const std::vector<std::int64_t>& more, std::int64_t distance) {
    for (const std::int64_t offset : more) offsets.push_back(offset + distance);
  }
};

std::int64_t between(std::int64_t least, std::int64_t most) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

Modelled any_runs() {
  Modelled result;
  std::vector<Run> runs;
  const std::int64_t unit = between(0, 1) ? 1 << between(0, 4) : between(1, 140);
  const std::int64_t longest = between(0, 2) * between(0, 7) + 1;
  std::int64_t offset = between(-50, 50);
  for (std::int64_t left = between(0, 1) ? between(0, 3) : between(4, 24); left > 0; --left) {
    runs.push_back({offset, static_cast<std::size_t>(unit * between(1, longest))});
    while (offset < runs.back().end()) result.offsets.push_back(offset++);
    offset += between(0, 3) * between(0, 5);
  }
  result.pattern = Pattern::join(runs);
  return result;
}

Modelled any_pattern(int depth) {
  if (depth == 0 || between(0, 4) == 0) return any_runs();
  Modelled result;
  if (between(0, 1)) {
    Modelled item = any_pattern(depth - 1);
    if (item.offsets.empty()) return item;
    const auto [low, high] = std::ranges::minmax(item.offsets);
    const std::int64_t stride = (high - low + 1 + between(0, 1) * between(0, 9)) * (between(0, 3) ? 1 : -1);
    const std::int64_t times = between(0, std::min<std::int64_t>(80, 4000 / item.offsets.size() + 1));
    for (std::int64_t i = 0; i < times; ++i) result.add(item.offsets, i * stride);
    result.pattern = item.pattern.repeated(times, stride);
    return result;
  }
  std::vector<Pattern> parts;
  for (std::int64_t left = between(1, 3); left > 0; --left) {
    const Modelled part = any_pattern(depth - 1);
    const std::int64_t distance = between(-20000, 20000);
    parts.push_back(part.pattern.moved(distance));
    result.add(part.offsets, distance);
  }
  result.pattern = Pattern::join(parts);
  return result;
}

std::vector<std::int64_t> walked(const Pattern& pattern, std::size_t position, std::size_t length) {
  std::vector<std::int64_t> offsets;
  for_each_run(pattern, position, length, [&](Run run) {
    while (run.bytes-- > 0) offsets.push_back(run.offset++);
  });
  return offsets;
}

RC_GTEST_PROP(Patterns, ReachAnyRangeDirectly, ()) {
  const Modelled model = any_pattern(3);
  RC_ASSERT(model.pattern.bytes() == model.offsets.size());
  if (model.offsets.empty()) return;
  const auto [low, high] = std::ranges::minmax(model.offsets);
  std::vector<std::byte> memory(high - low + 1);
  for (std::size_t i = 0; i < memory.size(); ++i) memory[i] = static_cast<std::byte>(i % 251 + 1);

  const auto size = static_cast<std::int64_t>(model.offsets.size());
  for (int trial = 0; trial < 4; ++trial) {
    const std::int64_t position = trial == 0 ? 0 : between(0, size);
    const std::int64_t length = trial == 0 ? size : between(0, size - position);
    const std::vector wanted(model.offsets.begin() + position, model.offsets.begin() + position + length);
    RC_ASSERT(walked(model.pattern, position, length) == wanted);

    std::vector<std::byte> wanted_packed(length + 1);
    std::vector<std::byte> wanted_unpacked(memory.size());
    for (std::int64_t i = 0; i < length; ++i) {
      wanted_packed[i] = wanted_unpacked[wanted[i] - low] = memory[wanted[i] - low];
    }
    std::vector<std::byte> packed(length + 1);
    std::vector<std::byte> unpacked(memory.size());
    model.pattern.pack(reinterpret_cast<std::intptr_t>(memory.data()) - low, position, packed.data(), length);
    model.pattern.unpack(reinterpret_cast<std::intptr_t>(unpacked.data()) - low, position, packed.data(), length);
    const bool same = packed == wanted_packed && unpacked == wanted_unpacked;
    RC_ASSERT(same);
  }
}

RC_GTEST_PROP(Patterns, SurviveSerialising, ()) {
  const Modelled model = any_pattern(3);
  std::vector<std::byte> bytes;
  model.pattern.serialise(bytes);
  std::span<const std::byte> rest = bytes;
  const Pattern copy = Pattern::deserialise(rest);
  RC_ASSERT(rest.empty());
  RC_ASSERT(walked(copy, 0, copy.bytes()) == model.offsets);
}

TEST(Patterns, TakeTheSimplestForm) {
  EXPECT_TRUE(Pattern::join(std::vector<mpi::Run>{{8, 4}, {12, 4}, {16, 8}}).repeated(1000, 16).is_run());
  const Pattern strided = Pattern::join(std::vector<mpi::Run>{{0, 8}, {24, 8}, {48, 8}}).repeated(10, 72);
  EXPECT_FALSE(strided.shape);
  EXPECT_EQ(strided.count, 30U);
}

TEST(Patterns, TakeNoMemoryForCounts) {
  const Pattern huge = Pattern::of({0, 8}).repeated(1 << 20, 16).repeated(1 << 20, 1 << 25);
  std::vector<std::byte> bytes;
  huge.serialise(bytes);
  EXPECT_LT(bytes.size(), 256U);
  EXPECT_EQ(huge.offset_of(huge.bytes() - 1), (((std::int64_t{1} << 20) - 1) << 25) + (16 << 20) - 9);
}

}  // namespace
}  // namespace belay::mpi
