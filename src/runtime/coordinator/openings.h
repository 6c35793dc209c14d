// The first words of the lines that a rank has printed. A rank that prints by the clock writes fewer lines after a
// rollback, so its results may fall where lines count as repeated; their first words tell that they are not.
//
// Only the first word counts, and none with a digit, since the rest of a repeated line may well differ.
#pragma once

#include <cstdint>
#include <set>
#include <string_view>

namespace belay::runtime {

class Openings {
 public:
  // Takes whole lines.
  void note(std::string_view lines);
  // For the line of that number, of which the beginning is no longer at hand.
  void note_unknown(std::uint64_t number);
  void rewind() { earlier_.merge(recent_); }

  // Whether the line cannot have been printed before the last rewind.
  bool is_new(std::uint64_t number, std::string_view line) const;

 private:
  std::set<std::size_t> earlier_;  // hashes
  std::set<std::size_t> recent_;
  std::uint64_t known_from_ = 0;  // the number of a line
};

}  // namespace belay::runtime
