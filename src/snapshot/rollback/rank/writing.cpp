// The interposers that change what a file holds, and those after which a descriptor is no longer what it was.
#include <aio.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <span>

#include "snapshot/rollback/rank/descriptors.h"
#include "snapshot/rollback/rank/hidden.h"
#include "snapshot/rollback/rank/noted_call.h"
#include "snapshot/rollback/rank/tracker.h"

BELAY_EXPORT int __vdprintf_chk(int fd, int level, const char* format, va_list arguments);

namespace belay::snapshot::rollback {
namespace {

off_t offset_or_position(const off_t* offset) { return offset != nullptr ? *offset : kAtPosition; }

// glibc's threads write later, perhaps in another interval.
bool begin_asynchronous_write(const aiocb& request) {
  expect_late_writes(request.aio_fildes);
  return write_with_notes(request.aio_fildes, request.aio_offset, request.aio_nbytes, [] { return 0; }) == 0;
}

// From 2.37 on, glibc's dprintf() does not go through stdio's tables.
template <class Print>
int print_with_notes(int fd, const char* format, va_list arguments, Print print) {
  va_list copy;
  va_copy(copy, arguments);
  const int bytes = may_be_noting() ? std::vsnprintf(nullptr, 0, format, copy) : 0;
  va_end(copy);
  return static_cast<int>(write_with_notes(fd, kAtPosition, std::max(bytes, 0), print));
}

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
  return begin_asynchronous_write(*request) ? BELAY_HIDDEN(aio_write)(request) : -1;
}

BELAY_EXPORT int lio_listio(int mode, aiocb* const requests[], int count, sigevent* event) noexcept {
  for (const aiocb* request : std::span(requests, std::max(count, 0))) {
    if (request != nullptr && request->aio_lio_opcode == LIO_WRITE && !begin_asynchronous_write(*request)) return -1;
  }
  return BELAY_HIDDEN(lio_listio)(mode, requests, count, event);
}

BELAY_EXPORT int vdprintf(int fd, const char* format, va_list arguments) {
  return print_with_notes(fd, format, arguments, [&] { return BELAY_HIDDEN(vdprintf)(fd, format, arguments); });
}

BELAY_EXPORT int __vdprintf_chk(int fd, int level, const char* format, va_list arguments) {
  return print_with_notes(fd, format, arguments,
                          [&] { return BELAY_HIDDEN(__vdprintf_chk)(fd, level, format, arguments); });
}

BELAY_EXPORT int dprintf(int fd, const char* format, ...) {
  va_list rest;
  va_start(rest, format);
  const int result = vdprintf(fd, format, rest);
  va_end(rest);
  return result;
}

BELAY_EXPORT int __dprintf_chk(int fd, int level, const char* format, ...) {
  va_list rest;
  va_start(rest, format);
  const int result = __vdprintf_chk(fd, level, format, rest);
  va_end(rest);
  return result;
}

BELAY_EXPORT int ftruncate(int fd, off_t length) noexcept { return noted(SYS_ftruncate, fd, length); }

BELAY_EXPORT int fallocate(int fd, int mode, off_t offset, off_t length) {
  return noted(SYS_fallocate, fd, mode, offset, length);
}

BELAY_EXPORT int posix_fallocate(int fd, off_t offset, off_t length) {
  if (!note_before(Call::of(SYS_fallocate, fd, 0, offset, length))) return errno;
  return BELAY_HIDDEN(posix_fallocate)(fd, offset, length);
}

BELAY_EXPORT int ioctl(int fd, unsigned long request, ...) noexcept {
  va_list rest;
  va_start(rest, request);
  void* const argument = va_arg(rest, void*);
  va_end(rest);
  return note_before(Call::of(SYS_ioctl, fd, request, argument)) ? BELAY_HIDDEN(ioctl)(fd, request, argument) : -1;
}

BELAY_EXPORT int close(int fd) {
  if (is_interval_descriptor(fd)) {
    errno = EBADF;
    return -1;
  }
  before_close(fd);
  return BELAY_HIDDEN(close)(fd);
}

// The number may last have been closed in a way that was not seen.
BELAY_EXPORT int dup(int from) noexcept {
  const int result = BELAY_HIDDEN(dup)(from);
  forget_descriptor(result);
  return result;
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
  after_fcntl(command, result);
  return result;
}

BELAY_ALIAS(pwrite64, pwrite);
BELAY_ALIAS(pwritev64, pwritev);
BELAY_ALIAS(pwritev64v2, pwritev2);
BELAY_ALIAS(sendfile64, sendfile);
BELAY_ALIAS(aio_write64, aio_write);
BELAY_ALIAS(lio_listio64, lio_listio);
BELAY_ALIAS(ftruncate64, ftruncate);
BELAY_ALIAS(fallocate64, fallocate);
BELAY_ALIAS(posix_fallocate64, posix_fallocate);
BELAY_ALIAS(fcntl64, fcntl);

}  // namespace belay::snapshot::rollback
