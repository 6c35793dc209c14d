#include "runtime/coordinator/openings.h"

#include <algorithm>
#include <cctype>
#include <functional>

namespace belay::runtime {
namespace {

// With more than this the lines are data, whose words say nothing.
constexpr std::size_t kMostOpenings = 1024;
constexpr std::size_t kLongestOpening = 100;

// Empty if it has none, which is an opening like any other.
std::string_view first_word(std::string_view line) {
  line = line.substr(0, kLongestOpening);
  std::size_t start = 0, letters = 0;
  bool digits = false;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const unsigned char byte = line[at];
    if (byte > ' ') {
      digits |= std::isdigit(byte) != 0;
      letters += std::isalpha(byte) ? 1 : 0;
    } else if (letters > 1 && !digits) {
      return line.substr(start, at - start);
    } else {
      start = at + 1;
      letters = 0;
      digits = false;
    }
  }
  return {};
}

}  // namespace

void Openings::note(std::string_view lines) {
  while (!lines.empty() && known_from_ != UINT64_MAX) {
    const std::string_view line = lines.substr(0, lines.find('\n') + 1);
    lines.remove_prefix(line.size());
    recent_.insert(std::hash<std::string_view>()(first_word(line)));
    if (std::max(recent_.size(), earlier_.size()) > kMostOpenings) known_from_ = UINT64_MAX;
  }
}

void Openings::note_unknown(std::uint64_t number) { known_from_ = std::max(known_from_, number + 1); }

bool Openings::is_new(std::uint64_t number, std::string_view line) const {
  return number >= known_from_ && !earlier_.contains(std::hash<std::string_view>()(first_word(line)));
}

}  // namespace belay::runtime
