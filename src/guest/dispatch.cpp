#include "guest/dispatch.h"

#include <arch/cpu.h>
#include <arch/guest_switch.h>
#include <arch/syscall_patch.h>
#include <elf.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <climits>
#include <csignal>
#include <cstring>

#include "guest/arena.h"
#include "guest/descriptors.h"
#include "guest/guest.h"
#include "guest/litter.h"
#include "guest/proc.h"
#include "guest/signals.h"
#include "guest/state.h"

namespace belay::guest {
namespace {

using Call = const arch::SystemCall&;

template <class T>
T argument(Call call, int index) {
  return (T)call.argument[index];  // NOLINT(google-readability-casting): pointers and integers alike
}

long pass_on(Call call) {
  const long* a = call.argument;
  return arch::syscall6(call.number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

// Memory

// The libraries that contain system-call instructions. UCX's libucm has its own brk.
bool makes_system_calls(int fd) {
  char buffer[PATH_MAX];
  std::string_view name = descriptor_target(fd, buffer);
  name.remove_prefix(name.rfind('/') + 1);
  constexpr std::string_view kNames[] = {"libc.so", "libc-2", "libpthread", "libucm"};
  return std::any_of(std::begin(kNames), std::end(kNames), [&](std::string_view n) { return name.starts_with(n); });
}

// The length of the code in the segment that starts at this page of the file. ld.so may map more than that at once.
std::size_t code_length(int fd, std::uint64_t offset) {
  Elf64_Ehdr header{};
  arch::syscall(SYS_pread64, fd, &header, sizeof header, 0);
  for (int i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment{};
    arch::syscall(SYS_pread64, fd, &segment, sizeof segment, header.e_phoff + i * sizeof segment);
    const std::uint64_t lead = segment.p_offset % arch::kPageSize;
    const bool is_code = segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0;
    if (is_code && segment.p_offset - lead == offset) return lead + segment.p_filesz;
  }
  return 0;
}

long on_mmap(Call call) {
  const auto bytes = argument<std::size_t>(call, 1);
  const int protection = argument<int>(call, 2);
  const int flags = argument<int>(call, 3);
  const int fd = argument<int>(call, 4);
  const long address = arena::mmap(call.argument[0], bytes, protection, flags, fd, call.argument[5]);
  if (address < 0 || (protection & PROT_EXEC) == 0 || (flags & MAP_ANONYMOUS) != 0 || !makes_system_calls(fd)) {
    return address;
  }
  const long sites =
      patch_code({reinterpret_cast<std::uint8_t*>(address), std::min(bytes, code_length(fd, call.argument[5]))});
  return sites < 0 ? sites : address;
}

long on_munmap(Call call) { return arena::munmap(call.argument[0], call.argument[1]); }
long on_brk(Call call) { return arena::brk(call.argument[0]); }
long on_shmat(Call call) { return arena::shmat(argument<int>(call, 0), call.argument[1], argument<int>(call, 2)); }
long on_shmdt(Call call) { return arena::shmdt(call.argument[0]); }

long on_mremap(Call call) {
  return arena::mremap(call.argument[0], call.argument[1], call.argument[2], argument<int>(call, 3), call.argument[4]);
}

// Litter

long leave_note(const char* target, const char* name) {
  const long result = state.litter_folder < 0 ? 0 : arch::syscall(SYS_symlinkat, target, state.litter_folder, name);
  return result == -EEXIST ? 0 : result;
}

// UCX, for one, opens the segments that carry messages to the user's whole group.
arch::SystemCall closed_to_others(arch::SystemCall call, int mode) {
  call.argument[mode] &= ~077L;
  return call;
}

long on_shmget(Call call) {
  char name[48] = {};
  std::to_chars(std::copy(kSegmentMakerPrefix.begin(), kSegmentMakerPrefix.end(), name), name + sizeof name - 1,
                state.process.load());
  const long noted = leave_note(name, name);
  return noted < 0 ? noted : pass_on(closed_to_others(call, 2));
}

long note_shared_memory(const char* path) {
  const char* name = path + kSharedMemoryFolder.size();
  if (std::strchr(name, '/') != nullptr || arch::syscall(SYS_faccessat, AT_FDCWD, path, F_OK) == 0) return 0;
  return leave_note(path, name);
}

// Descriptors

long on_new_descriptor(Call call) { return descriptors::adopt(pass_on(call)); }

template <int kPath>
long on_open(Call call) {
  const auto* path = argument<const char*>(call, kPath);
  const bool creates = (call.argument[kPath + 1] & O_CREAT) != 0;
  if (!creates || !std::string_view(path).starts_with(kSharedMemoryFolder)) return on_new_descriptor(call);
  const long noted = note_shared_memory(path);
  return noted < 0 ? noted : on_new_descriptor(closed_to_others(call, kPath + 2));
}

template <int kPair>
long on_new_pair(Call call) {
  const long result = pass_on(call);
  if (result == 0) {
    for (int& end : std::span(argument<int*>(call, kPair), 2)) end = static_cast<int>(descriptors::adopt(end));
  }
  return result;
}

// Given a descriptor, signalfd only changes it.
long on_signalfd(Call call) { return argument<int>(call, 0) < 0 ? on_new_descriptor(call) : pass_on(call); }

// The standard streams are the application's, whatever a library thinks of them.
long on_close(Call call) {
  const int fd = argument<int>(call, 0);
  if (fd >= 0 && fd <= STDERR_FILENO && !descriptors::owns(fd)) return 0;
  descriptors::disown(fd);
  return pass_on(call);
}

long on_dup2(Call call) {
  const int target = argument<int>(call, 1);
  if (!descriptors::owns(target) && arch::syscall(SYS_fcntl, target, F_GETFD) >= 0) return -EBUSY;
  const long result = pass_on(call);
  if (result >= 0) descriptors::adopt_in_place(target);
  return result;
}

// These three may wait, which they must not do with the lock held.

long on_fcntl(Call call) {
  const int command = argument<int>(call, 1);
  if (command != F_DUPFD && command != F_DUPFD_CLOEXEC) return pass_on(call);
  const QuietLock::Held held(records_lock);
  return on_new_descriptor(call);
}

long on_accept(Call call) {
  pollfd listener{argument<int>(call, 0), POLLIN, 0};
  if ((arch::syscall(SYS_fcntl, listener.fd, F_GETFL) & O_NONBLOCK) == 0) {
    if (const long waited = arch::syscall(SYS_ppoll, &listener, 1, nullptr, nullptr); waited < 0) return waited;
  }
  const QuietLock::Held held(records_lock);
  return on_new_descriptor(call);
}

long on_recvmsg(Call call) {
  const long result = pass_on(call);
  if (result < 0) return result;
  auto* message = argument<msghdr*>(call, 1);
  for (cmsghdr* part = CMSG_FIRSTHDR(message); part != nullptr; part = CMSG_NXTHDR(message, part)) {
    if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
    const QuietLock::Held held(records_lock);
    const std::span received(reinterpret_cast<int*>(CMSG_DATA(part)), (part->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    for (int& fd : received) fd = static_cast<int>(descriptors::adopt(fd));
  }
  return result;
}

// Signals and exit

std::array<arch::KernelAction, NSIG> pretended_actions;

long on_sigaction(Call call) {
  const auto signal = argument<unsigned>(call, 0);
  if (signal >= pretended_actions.size()) return -EINVAL;
  const arch::KernelAction before = pretended_actions[signal];
  if (const auto* wanted = argument<const arch::KernelAction*>(call, 1)) pretended_actions[signal] = *wanted;
  if (auto* reported = argument<arch::KernelAction*>(call, 2)) *reported = before;
  return 0;
}

long on_sigaltstack(Call call) {
  if (auto* reported = argument<stack_t*>(call, 1)) *reported = {nullptr, SS_DISABLE, 0};
  return 0;
}

// The guest's threads never take the application's signals. A caller gets its mask back if it is pulled out.
long on_sigprocmask(Call call) {
  if (in_arena(reinterpret_cast<std::uintptr_t>(&call))) {
    const SignalSet before = set_signal_mask(kGuestThreadMask);
    if (auto* reported = argument<SignalSet*>(call, 2)) *reported = before;
    return 0;
  }
  if (!state.caller.mask_changed) {
    arch::syscall(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &state.caller.mask, sizeof(SignalSet));
    state.caller.mask_changed = true;
  }
  return pass_on(call);
}

long on_exit_group(Call call) {
  note_loss(Loss::kExited, argument<int>(call, 0));
  leave_guest();
}

// kill() and tgkill(). Of the signals that the guest sends itself, those that end a process lose it; the rest vanish.
template <int kSignal>
long on_kill(Call call) {
  const int signal = argument<int>(call, kSignal);
  if (argument<int>(call, 0) != state.process || signal == 0) return pass_on(call);
  constexpr SignalSet kFatal = kFaults | signal_bit(SIGABRT) | signal_bit(SIGKILL) | signal_bit(SIGTERM) |
                               signal_bit(SIGINT) | signal_bit(SIGQUIT);
  if (signal < 0 || signal >= NSIG || (kFatal & signal_bit(signal)) == 0) return 0;
  note_loss(Loss::kRaised, signal);
  leave_guest();
}

struct Service {
  long number;
  long (*serve)(Call);
  bool locked = true;
};

constexpr Service kServices[] = {
    {SYS_recvmsg, on_recvmsg, false},
    {SYS_mmap, on_mmap},
    {SYS_munmap, on_munmap},
    {SYS_mremap, on_mremap},
    {SYS_brk, on_brk},
    {SYS_shmget, on_shmget},
    {SYS_shmat, on_shmat},
    {SYS_shmdt, on_shmdt},
    {SYS_open, on_open<0>},
    {SYS_openat, on_open<1>},
    {SYS_close, on_close},
    {SYS_dup2, on_dup2},
    {SYS_dup3, on_dup2},
    {SYS_pipe, on_new_pair<0>},
    {SYS_pipe2, on_new_pair<0>},
    {SYS_socketpair, on_new_pair<3>},
    {SYS_signalfd4, on_signalfd},
    {SYS_fcntl, on_fcntl, false},
    {SYS_accept, on_accept, false},
    {SYS_accept4, on_accept, false},
    {SYS_openat2, on_new_descriptor},
    {SYS_creat, on_new_descriptor},
    {SYS_socket, on_new_descriptor},
    {SYS_dup, on_new_descriptor},
    {SYS_epoll_create, on_new_descriptor},
    {SYS_epoll_create1, on_new_descriptor},
    {SYS_eventfd, on_new_descriptor},
    {SYS_eventfd2, on_new_descriptor},
    {SYS_timerfd_create, on_new_descriptor},
    {SYS_inotify_init, on_new_descriptor},
    {SYS_inotify_init1, on_new_descriptor},
    {SYS_memfd_create, on_new_descriptor},
    {SYS_userfaultfd, on_new_descriptor},
    {SYS_pidfd_open, on_new_descriptor},
    {SYS_pidfd_getfd, on_new_descriptor},
    {SYS_perf_event_open, on_new_descriptor},
    {SYS_io_uring_setup, on_new_descriptor},
    {SYS_rt_sigaction, on_sigaction},
    {SYS_sigaltstack, on_sigaltstack, false},
    {SYS_rt_sigprocmask, on_sigprocmask, false},
    {SYS_exit_group, on_exit_group, false},
    {SYS_kill, on_kill<1>, false},
    {SYS_tgkill, on_kill<2>, false},
};

}  // namespace

void prepare_dispatch() {
  std::array<long, std::size(kServices)> numbers{};
  std::transform(std::begin(kServices), std::end(kServices), numbers.begin(), [](Service s) { return s.number; });
  arch::divert_system_calls(numbers);
  pretended_actions = {};
}

long patch_code(std::span<std::uint8_t> code) {
  constexpr std::size_t kStubBytes = 16 * arch::kPageSize;
  auto* stubs = reinterpret_cast<std::uint8_t*>(arena::allocate(kStubBytes));
  if (stubs == nullptr) return -ENOMEM;
  long result = arch::syscall(SYS_mprotect, code.data(), code.size(), PROT_READ | PROT_WRITE);
  if (result < 0) return result;
  const std::optional<int> sites = arch::patch_system_calls(code, {stubs, kStubBytes});
  if (!sites) return -ENOEXEC;
  result = arch::syscall(SYS_mprotect, code.data(), code.size(), PROT_READ | PROT_EXEC);
  if (result == 0) result = arch::syscall(SYS_mprotect, stubs, kStubBytes, PROT_READ | PROT_EXEC);
  return result < 0 ? result : *sites;
}

extern "C" long belay_on_guest_syscall(Call call) {
  // A child of the guest's posix_spawn() shares its memory, but has descriptors and signals of its own.
  if (call.number != SYS_recvmsg && !guest_is_in_this_process()) return pass_on(call);
  const Service* service =
      std::find_if(std::begin(kServices), std::end(kServices), [&](Service s) { return s.number == call.number; });
  if (!service->locked) return service->serve(call);
  const QuietLock::Held held(records_lock);
  return service->serve(call);
}

}  // namespace belay::guest
