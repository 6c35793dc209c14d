// Merges the ranks' output line by line, with no I/O, and remembers how much of it has been shown. After a rollback the
// ranks write some lines again, and these are dropped. Lines are counted, not bytes, since a repeated line may differ
// in a time stamp. On standard error the last lines before a rollback are often a dying rank's or its library's last
// words, which will not come again; so there a line is shown, too, if its letters differ from those in its place.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/protocol/messages.h"
#include "store/manifest.h"

namespace belay::runtime {

class OutputMerger {
 public:
  using Print = std::function<void(Stream, std::string_view)>;
  using Marks = std::array<store::OutputMark, 2>;

  OutputMerger(int ranks, bool tagged, Print print);

  void add(int rank, Stream stream, std::string_view bytes);

  // Shows unfinished lines, such as prompts, where they cannot be split by another rank's lines; or all of them.
  void show_prompts();
  void show_unfinished();

  // While a rank is held, what it writes waits. A rewind drops that, and ends the hold.
  void hold(int rank, bool held);

  Marks marks(int rank) const;
  void rewind(int rank, const Marks& marks);

 private:
  using Position = std::pair<std::uint64_t, std::uint64_t>;  // line and column
  struct Source {
    store::OutputMark at;
    Position shown;
  };
  struct Wording {
    std::uint64_t lines = 0;  // up to and with this one
    std::uint64_t letters = 0;
  };
  static constexpr std::size_t kRememberedErrors = 256;

  // Returns whether one of the lines stands where another was shown.
  bool remember_errors(int rank, std::uint64_t first, std::string_view lines);
  void note_writer(int rank, Stream stream);
  void show_held(int rank, Stream stream);
  void print_lines(int rank, Stream stream, std::string_view lines);

  std::vector<std::array<Source, 2>> sources_;
  std::map<int, std::vector<std::pair<Stream, std::string>>> waiting_;
  std::map<int, std::array<Wording, kRememberedErrors>> errors_;  // the last lines of each rank
  bool tagged_;
  Print print_;
  // For each stream, the only rank that has written to it, or kNoRank if several have.
  std::array<std::optional<int>, 2> sole_writer_;
};

}  // namespace belay::runtime
