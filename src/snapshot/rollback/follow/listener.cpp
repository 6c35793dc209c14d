#include "snapshot/rollback/follow/listener.h"

#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <arch/kernel_abi.h>
#include <cstddef>
#include <cstring>

namespace belay::snapshot::rollback {
namespace {

constexpr sock_filter load_word(std::uint32_t offset) { return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset); }
// Goes on with the next instruction if the test holds, and else skips some.
constexpr sock_filter only_if(std::uint16_t test, std::uint32_t value, std::uint8_t else_skip) {
  return {static_cast<std::uint16_t>(BPF_JMP | test | BPF_K), 0, else_skip, value};
}
constexpr sock_filter kAllow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
constexpr sock_filter kNotify = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);

// Before that, a call could not be let through, or the listener did not learn that all processes had ended.
bool kernel_is_at_least_5_8() {
  utsname system{};
  return uname(&system) == 0 && strverscmp(system.release, "5.8") >= 0;
}

}  // namespace

SeccompFilter::SeccompFilter() : kernel_can_(kernel_is_at_least_5_8()) {
  program_ = {load_word(offsetof(seccomp_data, arch)),
              BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, arch::kAuditArch, 1, 0),
              kNotify,
              load_word(offsetof(seccomp_data, nr)),
              only_if(BPF_JGE, arch::kFirstForeignCall, 1),
              kNotify};
  for (const auto [number, argument, mask] : calls_with_effects()) {
    program_.push_back(only_if(BPF_JEQ, number, mask == 0 ? 1 : 4));
    const sock_filter load_argument = load_word(offsetof(seccomp_data, args) + sizeof(std::uint64_t) * argument);
    if (mask != 0) program_.insert(program_.end(), {load_argument, only_if(BPF_JSET, mask, 1)});
    program_.push_back(kNotify);
    if (mask != 0) program_.push_back(kAllow);
  }
  program_.push_back(kAllow);
}

long SeccompFilter::install() const {
  if (!kernel_can_) return -ENOSYS;
  if (const long result = arch::syscall(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1); result < 0) return result;
  const sock_fprog program{static_cast<unsigned short>(program_.size()), const_cast<sock_filter*>(program_.data())};
  const auto install_with = [&](unsigned long flags) {
    flags |= SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    return arch::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
  };
  // From Linux 5.19 on, a signal need not interrupt a call that waits for its notes.
  const long listener = install_with(SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
  return listener == -EINVAL ? install_with(0) : listener;
}

Listener::Listener(const std::string& interval, std::string program)
    : recorder_(Recorder::for_child(interval)), program_(std::move(program)) {}

int Listener::write_notes(Borrowed<void> note) {
  return insist_on_notes([&]() -> std::string {
    if (!recorder_) return {};
    try {
      note();
      recorder_->seal(Durable::kYes);
    } catch (const Failure& failure) {
      recorder_->abandon();
      free_files_.clear();
      if (status_of(recorder_->folder())) return failure.what();
      recorder_.reset();
    }
    return {};
  });
}

void Listener::note_call(const Call& call, const Caller& caller) {
  const Effect effect = effect_of(call, caller);
  if (effect.action != Effect::kWrite) return static_cast<void>(note_effect(*recorder_, effect, caller));
  const std::optional<struct statx> status = caller.status_of(effect.target.fd);
  if (status && !S_ISREG(status->stx_mode)) return;
  const auto file = status ? std::tuple(status->stx_dev_major, status->stx_dev_minor, status->stx_ino) : FileId();
  if (free_files_.contains(file) || note_write(*recorder_, effect.target.fd, effect.offset, effect.bytes, caller) != 0)
    return;
  // That answer was only for this descriptor, which may append or may not write at all.
  if (status && caller.access(effect.target.fd).writes &&
      recorder_->before_write(caller.reach(effect.target).fd, {}) == 0) {
    free_files_.insert(file);
  }
}

void Listener::answer(int fd) {
  seccomp_notif request{};
  if (ioctl(fd, SECCOMP_IOCTL_NOTIF_RECV, &request) != 0) return;
  int error = 0;
  const auto& [number, architecture, address, arguments] = request.data;
  if (architecture != arch::kAuditArch || static_cast<std::uint32_t>(number) >= arch::kFirstForeignCall) {
    go_blind("made 32-bit system calls");
  } else {
    Call call{number};
    std::ranges::copy(arguments, call.arguments);
    const Caller caller(static_cast<pid_t>(request.pid));
    try {
      error = write_notes([&] { note_call(call, caller); });
    } catch (const Caller::Unreachable&) {
      go_blind("has memory that the kernel does not let Belay read");
    }
  }
  seccomp_notif_resp response{.id = request.id, .error = -error};
  if (error == 0) response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
  ioctl(fd, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

void Listener::go_blind(std::string_view reason) {
  const auto note = [&] {
    recorder_->begin_blind_spell(fmt::format("it ran {}, which {}", program_, reason),
                                 canonical_name(AT_FDCWD, program_.c_str()));
  };
  if (write_notes(note) != 0) fail("{} is stopped", program_);
}

void Listener::note_standard_streams() {
  const auto note = [&] {
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
      note_write(*recorder_, stream, kAtPosition, kEndOfAnyFile, {});
  };
  if (write_notes(note) != 0) fail("{} is stopped", program_);
}

void Listener::finish() {
  write_notes([&] { recorder_->end_blind_spells(); });
}

}  // namespace belay::snapshot::rollback
