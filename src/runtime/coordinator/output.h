// Merges the ranks' output line by line, with no I/O, and remembers how much of it has been shown. After a rollback the
// ranks write some lines again, and these are dropped. Lines are counted, not bytes, since a repeated line may differ
// in a time stamp; but one that is plainly new is shown all the same (openings.h). Standard error also holds lines that
// belong to one life only, such as a dying rank's last words or a library's complaint about a peer. So there the count
// is corrected, by matching the lines' letters.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/coordinator/openings.h"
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
  // Hashes of the letters in lines of standard error.
  struct Wording {
    std::deque<std::uint64_t> shown;           // of the last lines before Source::shown
    std::optional<std::uint64_t> current = 0;  // none if the line's beginning is unknown
  };

  // These return true for a line that has not been shown, although later ones have.
  bool follow_output(int rank, std::string_view lines);
  bool follow_errors(int rank, std::string_view bytes);
  static bool realign(Source& source, std::deque<std::uint64_t>& shown, std::uint64_t letters);
  void note_writer(int rank, Stream stream);
  void show_held(int rank, Stream stream);
  void print_lines(int rank, Stream stream, std::string_view lines);

  std::vector<std::array<Source, 2>> sources_;
  std::map<int, std::vector<std::pair<Stream, std::string>>> waiting_;
  std::map<int, Wording> wordings_;
  std::map<int, Openings> openings_;
  bool tagged_;
  Print print_;
  // For each stream, the only rank that has written to it, or kNoRank if several have.
  std::array<std::optional<int>, 2> sole_writer_;
};

}  // namespace belay::runtime
