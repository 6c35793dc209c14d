// The interposers that change what a file holds, and those after which a descriptor is no longer what it was.
#include <aio.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <unistd.h>

#include <climits>
#include <cstdarg>
#include <numeric>

#include "snapshot/rollback/rank/hidden.h"
#include "snapshot/rollback/rank/tracker.h"

namespace belay::snapshot::rollback {
namespace {

template <class Write>
ssize_t write_with_notes(int fd, off_t offset, std::size_t bytes, Write write) {
  if (!begin_write(fd, offset, bytes)) return -1;
  const ssize_t written = write();
  end_write(fd, offset);
  return written;
}

std::size_t total_bytes(const iovec* parts, int count) {
  if (parts == nullptr || count < 0 || count > IOV_MAX) return 0;
  return std::accumulate(parts, parts + count, std::size_t{0},
                         [](std::size_t sum, iovec part) { return sum + part.iov_len; });
}

off_t offset_or_position(const off_t* offset) { return offset != nullptr ? *offset : kAtPosition; }

template <class... Args>
long change_span(int fd, Span span, long call, Args... arguments) {
  const auto note = [&](Recorder& recorder) {
    if (is_open_for_writing(fd)) recorder.before_write(fd, span);
  };
  return guarded(note, [&] { return arch::syscall(call, arguments...); });
}

Span from_offset_on(off_t offset) { return Span::of(offset, kEndOfAnyFile); }

}  // namespace

BELAY_EXPORT ssize_t write(int fd, const void* data, std::size_t bytes) {
  return write_with_notes(fd, kAtPosition, bytes, [&] { return BELAY_HIDDEN(write)(fd, data, bytes); });
}

BELAY_EXPORT ssize_t pwrite(int fd, const void* data, std::size_t bytes, off_t offset) {
  return write_with_notes(fd, offset, bytes, [&] { return BELAY_HIDDEN(pwrite)(fd, data, bytes, offset); });
}

BELAY_EXPORT ssize_t writev(int fd, const iovec* parts, int count) {
  return write_with_notes(fd, kAtPosition, total_bytes(parts, count),
                          [&] { return BELAY_HIDDEN(writev)(fd, parts, count); });
}

BELAY_EXPORT ssize_t pwritev(int fd, const iovec* parts, int count, off_t offset) {
  return write_with_notes(fd, offset, total_bytes(parts, count),
                          [&] { return BELAY_HIDDEN(pwritev)(fd, parts, count, offset); });
}

BELAY_EXPORT ssize_t pwritev2(int fd, const iovec* parts, int count, off_t offset, int flags) {
  return write_with_notes(fd, offset, total_bytes(parts, count),
                          [&] { return BELAY_HIDDEN(pwritev2)(fd, parts, count, offset, flags); });
}

BELAY_EXPORT ssize_t sendfile(int to, int from, off_t* offset, std::size_t bytes) noexcept {
  return write_with_notes(to, kAtPosition, bytes, [&] { return BELAY_HIDDEN(sendfile)(to, from, offset, bytes); });
}

BELAY_EXPORT ssize_t copy_file_range(int from, off_t* from_offset, int to, off_t* to_offset, std::size_t bytes,
                                     unsigned flags) {
  return write_with_notes(to, offset_or_position(to_offset), bytes, [&] {
    return BELAY_HIDDEN(copy_file_range)(from, from_offset, to, to_offset, bytes, flags);
  });
}

BELAY_EXPORT ssize_t splice(int from, off_t* from_offset, int to, off_t* to_offset, std::size_t bytes, unsigned flags) {
  return write_with_notes(to, offset_or_position(to_offset), bytes,
                          [&] { return BELAY_HIDDEN(splice)(from, from_offset, to, to_offset, bytes, flags); });
}

BELAY_EXPORT int aio_write(aiocb* request) noexcept {
  return static_cast<int>(write_with_notes(request->aio_fildes, request->aio_offset, request->aio_nbytes,
                                           [&] { return BELAY_HIDDEN(aio_write)(request); }));
}

BELAY_EXPORT int ftruncate(int fd, off_t length) noexcept {
  return static_cast<int>(change_span(fd, from_offset_on(length), SYS_ftruncate, fd, length));
}

BELAY_EXPORT int fallocate(int fd, int mode, off_t offset, off_t length) {
  Span destroyed;
  if ((mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE)) != 0) destroyed = Span::of(offset, length);
  if ((mode & (FALLOC_FL_COLLAPSE_RANGE | FALLOC_FL_INSERT_RANGE)) != 0) destroyed = from_offset_on(offset);
  return static_cast<int>(change_span(fd, destroyed, SYS_fallocate, fd, mode, offset, length));
}

BELAY_EXPORT int posix_fallocate(int fd, off_t offset, off_t length) {
  constexpr auto kAtTheEnd = static_cast<off_t>(kEndOfAnyFile);
  const ssize_t result =
      write_with_notes(fd, kAtTheEnd, 1, [&] { return BELAY_HIDDEN(posix_fallocate)(fd, offset, length); });
  return result < 0 ? errno : static_cast<int>(result);
}

BELAY_EXPORT int close(int fd) {
  if (is_interval_descriptor(fd)) {
    errno = EBADF;
    return -1;
  }
  forget_descriptor(fd);
  return BELAY_HIDDEN(close)(fd);
}

BELAY_EXPORT int dup2(int from, int to) noexcept {
  const int result = BELAY_HIDDEN(dup2)(from, to);
  forget_descriptor(to);
  return result;
}

BELAY_EXPORT int dup3(int from, int to, int flags) noexcept {
  const int result = BELAY_HIDDEN(dup3)(from, to, flags);
  forget_descriptor(to);
  return result;
}

BELAY_EXPORT int fcntl(int fd, int command, ...) {
  va_list rest;
  va_start(rest, command);
  void* const argument = va_arg(rest, void*);
  va_end(rest);
  const int result = BELAY_HIDDEN(fcntl)(fd, command, argument);
  // O_APPEND may be gone, from all duplicates.
  if (command == F_SETFL && (reinterpret_cast<std::uintptr_t>(argument) & O_APPEND) == 0) forget_all_descriptors();
  return result;
}

BELAY_ALIAS(pwrite64, pwrite);
BELAY_ALIAS(pwritev64, pwritev);
BELAY_ALIAS(pwritev64v2, pwritev2);
BELAY_ALIAS(sendfile64, sendfile);
BELAY_ALIAS(aio_write64, aio_write);
BELAY_ALIAS(ftruncate64, ftruncate);
BELAY_ALIAS(fallocate64, fallocate);
BELAY_ALIAS(posix_fallocate64, posix_fallocate);
BELAY_ALIAS(fcntl64, fcntl);

}  // namespace belay::snapshot::rollback
