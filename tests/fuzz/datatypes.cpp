// Serialised datatypes. Only ranks of one job, which run one library, exchange them, so the input is not the bytes but
// a recipe for a type; its bytes must give a pattern that visits the same places.
#include <utility>

#include "fuzz/fuzz.h"
#include "mpi/datatype/pattern.h"

namespace belay::fuzz {
namespace {

using mpi::Pattern;

// Each step makes a pattern from earlier ones, so shapes nest and are shared.
Pattern pattern_from(std::string_view input) {
  constexpr std::size_t kMostBytes = 1 << 14;
  std::vector<Pattern> made{Pattern::of({0, 8})};
  const auto earlier = [&] { return made[take<std::uint8_t>(input) % made.size()]; };
  while (!input.empty() && made.back().bytes() <= kMostBytes) {
    const auto step = take<std::uint8_t>(input);
    const std::size_t count = step / 4 % 16;
    std::vector<Pattern> parts;
    for (std::size_t i = 0; i < (step % 4 < 2 ? count : 1); ++i) {
      parts.push_back(step % 4 == 0 ? Pattern::of({0, take<std::uint8_t>(input)}) : earlier());
      parts.back() = parts.back().moved(take<std::int16_t>(input));
    }
    made.push_back(step % 4 < 2 ? Pattern::join(parts) : parts[0].repeated(count, take<std::int16_t>(input)));
  }
  return made.back();
}

std::vector<std::pair<std::int64_t, std::size_t>> runs_of(const Pattern& pattern) {
  std::vector<std::pair<std::int64_t, std::size_t>> runs;
  for_each_run(pattern, 0, pattern.bytes(), [&](mpi::Run run) { runs.emplace_back(run.offset, run.bytes); });
  return runs;
}

void parse_pattern(std::string_view input) {
  const Pattern pattern = pattern_from(input);
  std::vector<std::byte> bytes, again;
  pattern.serialise(bytes);
  std::span<const std::byte> left = bytes;
  const Pattern copy = Pattern::deserialise(left);
  copy.serialise(again);
  BELAY_ASSERT(left.empty() && again == bytes && runs_of(copy) == runs_of(pattern));
}

const Target kDatatype("datatype", parse_pattern,
                       [] { return Seeds{"\x0c\x04\x01\x01\x08\x20\x01\x02\x50\x01\x3e\x01"}; });

}  // namespace
}  // namespace belay::fuzz
