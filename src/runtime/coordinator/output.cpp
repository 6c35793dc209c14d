#include "runtime/coordinator/output.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"

namespace belay::runtime {
namespace {

// A longer line is shown in pieces.
constexpr std::size_t kLongestHeldLine = std::size_t{1} << 20;
constexpr std::size_t kRememberedErrors = 1024;

std::uint64_t add_letter(std::uint64_t hash, unsigned char byte) {
  return std::isalpha(byte) ? hash * 131 + byte : hash;
}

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
    const bool unseen = stream == Stream::kErr ? follow_errors(rank, lines) : follow_output(rank, lines);
    if (plain) {
      print_lines(rank, stream, lines);
    } else if (unseen) {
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
  if (stream == Stream::kErr) follow_errors(rank, bytes);
  at.held.append(bytes);
  at.column += bytes.size();
  if (at.held.size() >= kLongestHeldLine) show_held(rank, stream);
}

bool OutputMerger::follow_output(int rank, std::string_view lines) {
  const Source& source = sources_[rank][static_cast<int>(Stream::kOut)];
  const store::OutputMark& at = source.at;
  Openings& openings = openings_[rank];
  if (at.held.size() != at.column) {
    openings.note_unknown(at.lines);
    return false;
  }
  std::string joined;
  if (!at.held.empty()) lines = joined.append(at.held).append(lines);
  openings.note(lines);
  return at.lines < source.shown.first && openings.is_new(at.lines, lines);
}

bool OutputMerger::follow_errors(int rank, std::string_view bytes) {
  Source& source = sources_[rank][static_cast<int>(Stream::kErr)];
  Wording& wording = wordings_[rank];
  std::uint64_t line = source.at.lines;
  for (const unsigned char byte : bytes) {
    if (wording.current) *wording.current = add_letter(*wording.current, byte);
    if (byte != '\n') continue;
    const std::optional<std::uint64_t> letters = std::exchange(wording.current, 0);
    if (line++ < source.shown.first) return letters && realign(source, wording.shown, *letters);
    wording.shown.push_back(letters.value_or(0));
    if (wording.shown.size() > kRememberedErrors) wording.shown.pop_front();
  }
  return false;
}

bool OutputMerger::realign(Source& source, std::deque<std::uint64_t>& shown, std::uint64_t letters) {
  const auto ahead = static_cast<std::ptrdiff_t>(source.shown.first - source.at.lines);
  if (ahead > std::ssize(shown)) return false;
  const auto place = shown.end() - ahead;
  const auto found = std::find(place, shown.end(), letters);
  if (found == shown.end()) {
    shown.insert(place, letters);
    ++source.shown.first;
    return true;
  }
  source.shown.first -= found - place;
  shown.erase(place, found);
  return false;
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
  if (openings_.contains(rank)) openings_[rank].rewind();
  for (const Stream stream : {Stream::kOut, Stream::kErr}) {
    const store::OutputMark& mark = sources_.at(rank)[static_cast<int>(stream)].at = marks[static_cast<int>(stream)];
    if (mark.lines != 0 || mark.column != 0) note_writer(rank, stream);
  }
  const store::OutputMark& errors = marks[static_cast<int>(Stream::kErr)];
  if (errors.column == 0 && !wordings_.contains(rank)) return;
  wordings_[rank].current = errors.held.size() == errors.column ? std::optional<std::uint64_t>(0) : std::nullopt;
  follow_errors(rank, errors.held);
}

}  // namespace belay::runtime
