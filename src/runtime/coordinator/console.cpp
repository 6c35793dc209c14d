#include "runtime/coordinator/console.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

#include "base/error.h"

namespace belay::runtime {
namespace {

int descriptor_of(Stream stream) { return stream == Stream::kOut ? STDOUT_FILENO : STDERR_FILENO; }

// As much as a pipe takes at once, ending with a line if it can, so that other writers do not split one.
std::string_view one_gulp(std::string_view bytes) {
  if (bytes.size() <= PIPE_BUF) return bytes;
  const std::size_t end = bytes.rfind('\n', PIPE_BUF - 1);
  return bytes.substr(0, end == std::string_view::npos ? PIPE_BUF : end + 1);
}

}  // namespace

std::string lost_output(int error) { return fmt::format("cannot write the job's output: {}", errno_text(error)); }

Console::Console(io::Loop& loop, Events events) : events_(std::move(events)), report_(loop) {
  for (const Stream stream : {Stream::kOut, Stream::kErr}) {
    if (!io::Watch::possible(descriptor_of(stream))) continue;
    const auto writable = [this] {
      write_queue(0);
      if (queue_.empty()) events_.drained();
    };
    watches_[static_cast<int>(stream)].emplace(loop, descriptor_of(stream), writable).want(false);
  }
}

Console::~Console() {
  show_progress("");
  flush();
}

int Console::sync() {
  for (const Stream stream : {Stream::kOut, Stream::kErr}) {
    if (fdatasync(descriptor_of(stream)) == 0) continue;
    // These are the answers of what cannot be synced, such as a pipe.
    if (errno != EINVAL && errno != EROFS && errno != ENOTSUP) return errno;
  }
  return 0;
}

void Console::note_error(int error) {
  if (error == 0 || error_ != 0) return;
  error_ = error;
  report_.once({}, [this] { events_.broken(error_); });
}

Console::Backlog Console::backlog(Position position) const {
  Backlog backlog;
  for (Position at = written_; at < position; ++at) {
    const Piece& piece = queue_[at - written_];
    if (!piece.bytes.empty()) backlog.emplace_back(piece.stream, piece.bytes.substr(piece.written));
  }
  return backlog;
}

void Console::when_written(io::Action action) {
  if (error_ != 0) return;
  queue_.empty() ? action() : queue_.push_back({.stream = queue_.back().stream, .then = std::move(action)});
}

void Console::print(Stream stream, std::string_view bytes) {
  if (bytes.empty()) return;
  show_progress("");
  line_open_ = !bytes.ends_with('\n');
  queue_.push_back({stream, std::string(bytes)});
  if (queue_.size() == 1) write_queue(0);
}

void Console::show_progress(const std::string& text) {
  if (text.empty() ? !progress_shown_ : line_open_ || !isatty(STDERR_FILENO)) return;
  progress_shown_ = !text.empty();
  queue_.push_back({Stream::kErr, "\r\x1b[K" + text});
  if (queue_.size() == 1) write_queue(0);
}

void Console::write_queue(int patience_ms) {
  while (!queue_.empty()) {
    Piece& piece = queue_.front();
    std::string_view bytes = std::string_view(piece.bytes).substr(piece.written);
    if (bytes.empty()) {
      if (piece.then && error_ == 0) piece.then();
      queue_.pop_front();
      ++written_;
      continue;
    }
    pollfd target{descriptor_of(piece.stream), POLLOUT, 0};
    if (watches_[static_cast<int>(piece.stream)]) {
      if (TEMP_FAILURE_RETRY(poll(&target, 1, patience_ms)) == 0) break;
      bytes = one_gulp(bytes);
    }
    const ssize_t written = write(target.fd, bytes.data(), bytes.size());
    if (written < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (written < 0) note_error(errno);
    piece.written = written < 0 ? piece.bytes.size() : piece.written + written;
  }
  for (const Stream stream : {Stream::kOut, Stream::kErr}) {
    auto& watch = watches_[static_cast<int>(stream)];
    if (watch) watch->want(false, !queue_.empty() && queue_.front().stream == stream);
  }
}

}  // namespace belay::runtime
