#include "runtime/coordinator/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "base/path.h"

namespace belay::runtime {
namespace {

constexpr std::size_t kInputWindow = 65536;
// The most that a rank can make its pipe hold.
constexpr std::uint64_t kLargestPipe = std::uint64_t{1} << 20;

// FNV-1a, whose whole state is its result, so that another launcher can go on from it.
std::uint64_t extend_digest(std::uint64_t digest, std::string_view bytes) {
  for (const unsigned char byte : bytes) digest = (digest ^ byte) * 0x100000001b3;
  return digest;
}

bool is_regular(int fd) {
  struct stat info {};
  return fstat(fd, &info) == 0 && S_ISREG(info.st_mode);
}

// Such as a terminal or /dev/null.
bool is_device(int fd) {
  struct stat info {};
  return fstat(fd, &info) == 0 && S_ISCHR(info.st_mode);
}

}  // namespace

InputFeed::InputFeed(io::Loop& loop, std::function<void(Input)> send)
    : loop_(loop), send_(std::move(send)), source_(STDIN_FILENO), background_(loop) {
  if (is_regular(source_)) file_ = absolute_path("/proc/self/fd/0");
}

void InputFeed::continue_from(const store::InputMark& mark, bool repeated) {
  first_ = mark.offset;
  buffer_ = mark.unread;
  digest_ = mark.digest;
  // A job that was given nothing may be given something now.
  ended_ = mark.ended && end() > 0;
  if (!mark.file.empty()) reopened_.reset(open(mark.file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (is_regular(reopened_.get())) {
    source_ = reopened_.get();
    file_ = mark.file;
  }
  if (!mark.file.empty() && !file_.empty()) {
    lseek(source_, static_cast<off_t>(mark.file_offset), SEEK_SET);
  } else if (repeated && !isatty(source_)) {
    to_skip_ = end();
  }
}

std::string InputFeed::shortfall(const store::InputMark& mark) const {
  if (mark.ended) return "";
  if (struct stat info{};
      !file_.empty() && fstat(source_, &info) == 0 && static_cast<std::uint64_t>(info.st_size) < mark.file_offset)
    return fmt::format("its input {} has become shorter; put the file back", file_);
  if (!is_device(source_)) return "";
  if (!mark.file.empty()) return fmt::format("its input {} is gone; give the file again with <", mark.file);
  // The launcher stops reading ahead here. With less than this, the pipe had nothing more to give.
  if (mark.unread.size() < kInputWindow) return "";
  return fmt::format("its piped input had not ended; pipe in the rest, as `tail -c +{}` gives it", end() + 1);
}

bool InputFeed::rewind(const store::InputMark& mark) {
  stop();
  if (mark.offset < first_ && mark.offset + mark.unread.size() >= first_) {
    buffer_.insert(0, mark.unread, 0, first_ - mark.offset);
    first_ = mark.offset;
  } else if (mark.offset < first_ && !mark.file.empty() && !file_.empty()) {
    continue_from(mark, false);
  }
  sent_ = taken_ = mark.offset;
  end_sent_ = false;
  return mark.offset >= first_ && mark.offset <= end();
}

void InputFeed::start() {
  flowing_ = true;
  if (!watch_ && io::Watch::possible(source_)) {
    watch_.emplace(loop_, source_, [this] {
      read_source();
      pump();
    });
  }
  pump();
}

void InputFeed::stop() {
  flowing_ = false;
  if (watch_) watch_->want(false);
}

void InputFeed::taken(std::uint64_t offset) {
  taken_ = std::max(taken_, offset);
  const std::uint64_t needed = std::min(retained_.value_or(taken_), taken_ - std::min(taken_, kLargestPipe));
  if (needed > first_ + buffer_.size() / 2) buffer_.erase(0, needed - std::exchange(first_, needed));
  pump();
}

void InputFeed::repeat() {
  sent_ = taken_;
  end_sent_ = false;
  pump();
}

void InputFeed::pump() {
  if (!flowing_) return;
  const auto hungry = [this] { return !ended_ && end() < taken_ + kInputWindow && !background_.pending(); };
  while (!watch_ && hungry()) read_source();
  if (watch_) watch_->want(hungry());

  const std::uint64_t until = std::min(end(), taken_ + 2 * kInputWindow);
  const bool last = ended_ && until == end();
  if (sent_ == until && last == end_sent_) return;
  send_({sent_, buffer_.substr(sent_ - first_, until - sent_), last});
  sent_ = until;
  end_sent_ = last;
}

void InputFeed::read_source() {
  // A job in the background leaves the terminal to the shell.
  if (const pid_t owner = tcgetpgrp(source_); owner > 0 && owner != getpgrp()) {
    return background_.once(std::chrono::milliseconds(200), [this] { pump(); });
  }
  char block[kInputWindow];
  const ssize_t got = read(source_, block, sizeof block);
  if (got < 0 && (errno == EINTR || errno == EAGAIN)) return;
  // A terminal that has hung up ends with an error, as does the input that nohup gives.
  if (got < 0 && errno != EBADF && !file_.empty()) fail_errno("cannot read the job's input {}", file_);
  ended_ = got <= 0;
  const std::string_view fresh = skip_repeated({block, ended_ ? 0 : static_cast<std::size_t>(got)});
  buffer_.append(fresh);
  if (!file_.empty() && !fresh.empty()) digest_.reset();
  if (digest_) digest_ = extend_digest(*digest_, fresh);
}

std::string_view InputFeed::skip_repeated(std::string_view bytes) {
  // An input that has nothing to give is for shortfall() to judge.
  if (to_skip_ == 0 || (ended_ && is_device(source_))) return bytes;
  const std::string_view repeated = bytes.substr(0, to_skip_);
  to_skip_ -= repeated.size();
  skipped_digest_ = extend_digest(skipped_digest_, repeated);
  if (ended_ || (to_skip_ == 0 && digest_ && *digest_ != skipped_digest_)) {
    fail(
        "the input does not begin with the {} bytes that the job has had; pipe in the same again, or give only the "
        "rest to `belay restart`",
        end());
  }
  return bytes.substr(repeated.size());
}

store::InputMark InputFeed::mark(std::uint64_t offset) const {
  offset = std::clamp(offset, first_, end());
  const std::uint64_t position = file_.empty() ? 0 : lseek(source_, 0, SEEK_CUR) + to_skip_;
  return {offset, buffer_.substr(offset - first_), ended_, file_, position, digest_};
}

}  // namespace belay::runtime
