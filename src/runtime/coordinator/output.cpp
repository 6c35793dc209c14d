#include "runtime/coordinator/output.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"

namespace belay::runtime {
namespace {

// A longer line is shown in pieces.
constexpr std::size_t kLongestHeldLine = std::size_t{1} << 20;

}  // namespace

OutputMerger::OutputMerger(int ranks, bool tagged, Print print)
    : sources_(ranks), tagged_(tagged), print_(std::move(print)) {}

void OutputMerger::add(int rank, Stream stream, std::string_view bytes) {
  if (waiting_.contains(rank)) return void(waiting_[rank].emplace_back(stream, bytes));
  note_writer(rank, stream);
  Source& source = sources_.at(rank)[static_cast<int>(stream)];
  store::OutputMark& at = source.at;

  for (std::size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos;) {
    // Once past what has been shown, all whole lines go at once.
    const bool plain = at.column == 0 && source.shown <= Position(at.lines, 0);
    const std::string_view lines = bytes.substr(0, (plain ? bytes.rfind('\n') : end) + 1);
    bytes.remove_prefix(lines.size());
    const bool whole = at.held.size() == at.column;
    const bool reworded =
        stream == Stream::kErr && whole && remember_errors(rank, at.lines, at.held + std::string(lines));
    if (plain) {
      print_lines(rank, stream, lines);
    } else if (reworded) {
      print_lines(rank, stream, at.held.append(lines));
    } else {
      at.held.append(lines);
      at.column += lines.size();
      // A repeated line may be shorter than the part of it that was shown, and must still end it.
      if (source.shown.first == at.lines) source.shown.second = std::min(source.shown.second, at.column - 1);
      show_held(rank, stream);
    }
    at = {.lines = at.lines + std::count(lines.begin(), lines.end(), '\n')};
    source.shown = std::max(source.shown, Position(at.lines, 0));
  }
  at.held.append(bytes);
  at.column += bytes.size();
  if (at.held.size() >= kLongestHeldLine) show_held(rank, stream);
}

bool OutputMerger::remember_errors(int rank, std::uint64_t first, std::string_view lines) {
  auto& remembered = errors_[rank];
  bool reworded = false;
  Wording line{.lines = first + 1};
  for (const unsigned char byte : lines) {
    if (std::isalpha(byte)) line.letters = line.letters * 131 + byte;
    if (byte != '\n') continue;
    Wording& before = remembered[line.lines % remembered.size()];
    reworded |= before.lines == line.lines && before.letters != line.letters;
    if (before.lines <= line.lines) before = line;
    line = {.lines = line.lines + 1};
  }
  return reworded;
}

void OutputMerger::note_writer(int rank, Stream stream) {
  std::optional<int>& sole = sole_writer_[static_cast<int>(stream)];
  sole = sole.value_or(rank) == rank ? rank : kNoRank;
}

void OutputMerger::show_held(int rank, Stream stream) {
  Source& source = sources_[rank][static_cast<int>(stream)];
  const std::string held = std::exchange(source.at.held, {});
  const Position end(source.at.lines, source.at.column);
  if (held.empty() || end <= source.shown) return;
  const std::uint64_t first = end.second - held.size();
  const std::uint64_t from = source.shown.first == end.first ? std::max(source.shown.second, first) : first;
  const std::string_view fresh = std::string_view(held).substr(from - first);
  from == 0 ? print_lines(rank, stream, fresh) : print_(stream, fresh);
  source.shown = end;
}

void OutputMerger::print_lines(int rank, Stream stream, std::string_view lines) {
  if (!tagged_) return print_(stream, lines);
  std::string text;
  while (!lines.empty()) {
    const std::size_t length = std::min(lines.find('\n'), lines.size() - 1) + 1;
    text.append(fmt::format("[{}] ", rank)).append(lines.substr(0, length));
    lines.remove_prefix(length);
  }
  print_(stream, text);
}

void OutputMerger::show_prompts() {
  for (const Stream stream : {Stream::kOut, Stream::kErr}) {
    const int sole = sole_writer_[static_cast<int>(stream)].value_or(kNoRank);
    if (sole != kNoRank) show_held(sole, stream);
  }
}

void OutputMerger::show_unfinished() {
  for (int rank = 0; rank < std::ssize(sources_); ++rank) {
    for (const Stream stream : {Stream::kOut, Stream::kErr}) show_held(rank, stream);
  }
}

void OutputMerger::hold(int rank, bool held) {
  if (held) return void(waiting_[rank]);
  if (const auto released = waiting_.extract(rank)) {
    for (const auto& [stream, bytes] : released.mapped()) add(rank, stream, bytes);
  }
}

OutputMerger::Marks OutputMerger::marks(int rank) const { return {sources_[rank][0].at, sources_[rank][1].at}; }

void OutputMerger::rewind(int rank, const Marks& marks) {
  waiting_.erase(rank);
  for (const Stream stream : {Stream::kOut, Stream::kErr}) {
    const store::OutputMark& mark = sources_.at(rank)[static_cast<int>(stream)].at = marks[static_cast<int>(stream)];
    if (mark.lines != 0 || mark.column != 0) note_writer(rank, stream);
  }
}

}  // namespace belay::runtime
