#include "snapshot/rollback/rank/stdio_hook.h"

#include <arch/cpu.h>
#include <linux/futex.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdio>

#include "snapshot/rollback/rank/descriptors.h"

extern "C" {
extern void* _IO_file_jumps[];
extern void* _IO_wfile_jumps[];
ssize_t _IO_file_write(FILE* stream, const void* data, ssize_t bytes);
int _IO_file_close(FILE* stream);
}

namespace belay::snapshot::rollback {
namespace {

ssize_t write_stream(FILE* stream, const void* data, ssize_t bytes) {
  const int fd = stream->_fileno;
  if (!begin_write(fd, kAtPosition, bytes)) {
    stream->_flags |= _IO_ERR_SEEN;
    return 0;
  }
  const ssize_t written = _IO_file_write(stream, data, bytes);
  end_write(fd, kAtPosition);
  return written;
}

int close_stream(FILE* stream) {
  before_close(stream->_fileno);
  return _IO_file_close(stream);
}

// Has the kernel add nothing to the word, which fails where a store would crash.
bool is_writable(void* address) {
  int unused = 0;
  return arch::syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, 0, address, FUTEX_OP(FUTEX_OP_ADD, 0, 0, 0)) >= 0;
}

template <class Function>
void replace_entry(void** table, Function* original, Function* replacement) {
  constexpr int kEntries = 21;
  const auto is_wanted = [&](void* entry) {
    return entry == reinterpret_cast<void*>(original) || entry == reinterpret_cast<void*>(replacement);
  };
  void** const entry = std::find_if(table, table + kEntries, is_wanted);
  if (entry == table + kEntries) fail("this C library's stdio is not as expected, so files could not be rolled back");
  const std::uintptr_t page = reinterpret_cast<std::uintptr_t>(entry) & ~(arch::kPageSize - 1);
  const bool is_protected = !is_writable(entry);
  if (is_protected && system_call(SYS_mprotect, page, arch::kPageSize, PROT_READ | PROT_WRITE) < 0) {
    fail_errno("cannot follow what stdio writes, so files could not be rolled back");
  }
  std::atomic_ref(*entry).store(reinterpret_cast<void*>(replacement));
  if (is_protected) arch::syscall(SYS_mprotect, page, arch::kPageSize, PROT_READ);
}

}  // namespace

void hook_stdio() {
  static bool hooked = false;
  if (hooked) return;
  for (void** table : {+_IO_file_jumps, +_IO_wfile_jumps}) {
    replace_entry(table, _IO_file_write, write_stream);
    replace_entry(table, _IO_file_close, close_stream);
  }
  hooked = true;
}

void try_to_hook_stdio() {
  try {
    hook_stdio();
  } catch (const Failure&) {
    return;  // the first checkpoint or note tries again, and reports
  }
}

}  // namespace belay::snapshot::rollback
