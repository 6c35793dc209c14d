// eventfd, timerfd, signalfd and epoll descriptors, from the kernel's account in fdinfo.
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/timerfd.h>

#include "base/error.h"
#include "snapshot/descriptors/resource.h"
#include "snapshot/interpose/clocks.h"

namespace belay::snapshot {
namespace {

class EventCounter : public Resource {
 public:
  // Only from Linux 6.5 on does fdinfo tell a semaphore. But a read takes 1 from that, and all from a counter.
  explicit EventCounter(const OpenFile& file) : count_(Scanner(file.details()).after("eventfd-count:").number(16)) {
    const std::uint64_t lent = count_ < 2 ? 2 : 0;
    std::uint64_t taken = 0;
    add(file.number, lent);
    arch::syscall(SYS_read, file.number, &taken, sizeof taken);
    semaphore_ = taken == 1;
    if (taken < lent) {
      arch::syscall(SYS_read, file.number, &taken, sizeof taken);
    } else {
      add(file.number, taken - lent);
    }
  }

  Fd reopen(Reopening& reopening) const override {
    Fd fd = reopening.lift(system_call(SYS_eventfd2, 0, semaphore_ ? EFD_SEMAPHORE : 0), "an eventfd");
    add(fd.get(), count_);
    return fd;
  }

 private:
  static void add(int fd, std::uint64_t count) { arch::syscall(SYS_write, fd, &count, sizeof count); }

  std::uint64_t count_;
  bool semaphore_ = false;
};

class TimerSource : public Resource {
 public:
  explicit TimerSource(const OpenFile& file) {
    // Reading the setting brings the count of ticks up to date. A tick between the two readings would count twice.
    for (int attempt = 0; attempt < 3; ++attempt) {
      arch::syscall(SYS_timerfd_gettime, file.number, &setting_);
      const std::string details = file.details();
      clock_ = static_cast<int>(Scanner(details).after("clockid:").number());
      ticks_ = Scanner(details).after("ticks:").number();
      const std::int64_t left = to_nanoseconds(setting_.it_value);
      arch::syscall(SYS_timerfd_gettime, file.number, &setting_);
      if (const std::int64_t now = to_nanoseconds(setting_.it_value); left == 0 || (now != 0 && now <= left)) break;
    }
  }

  Fd reopen(Reopening& reopening) const override {
    Fd fd = reopening.lift(system_call(SYS_timerfd_create, clock_, 0), "a timerfd");
    itimerspec setting = setting_;
    arch::syscall(SYS_timerfd_settime, fd.get(), 0, &setting, nullptr);
    constexpr unsigned long kSetTicks = _IOW('T', 0, std::uint64_t);  // its header clashes with <fcntl.h>
    if (ticks_ != 0 && arch::syscall(SYS_ioctl, fd.get(), kSetTicks, &ticks_) < 0) {
      setting.it_value = {0, 1};
      arch::syscall(SYS_timerfd_settime, fd.get(), 0, &setting, nullptr);
    }
    return fd;
  }

 private:
  int clock_ = 0;
  std::uint64_t ticks_ = 0;
  itimerspec setting_{};
};

class SignalSource : public Resource {
 public:
  explicit SignalSource(Scanner details) : signals_(details.after("sigmask:").number(16)) {}

  Fd reopen(Reopening& reopening) const override {
    return reopening.lift(system_call(SYS_signalfd4, -1, &signals_, sizeof signals_, 0), "a signalfd");
  }

 private:
  std::uint64_t signals_;
};

class EventPoll : public Resource {
 public:
  explicit EventPoll(Scanner details) {
    for (Scanner line = details.after("tfd:"); line; line = line.after("tfd:")) {
      Watch watch{static_cast<int>(line.number())};
      watch.event.events = static_cast<std::uint32_t>(line.after("events:").number(16));
      watch.event.data.u64 = line.after("data:").number(16);
      watches_.push_back(watch);
    }
  }

  Fd reopen(Reopening& reopening) const override {
    return reopening.lift(system_call(SYS_epoll_create1, 0), "an epoll descriptor");
  }

  // A standard stream may be a file now, which cannot be polled.
  void settle(int fd) const override {
    for (const Watch& watch : watches_) {
      if (system_call(SYS_epoll_ctl, fd, EPOLL_CTL_ADD, watch.fd, &watch.event) < 0 && errno != EPERM &&
          errno != EBADF) {
        fail_errno("cannot add descriptor {} to epoll descriptor {}", watch.fd, fd);
      }
    }
  }

 private:
  struct Watch {
    int fd;
    epoll_event event{};
  };
  std::vector<Watch> watches_;
};

}  // namespace

std::unique_ptr<Resource> save_event_source(const OpenFile& file) {
  if (file.path == "anon_inode:[eventfd]") return std::make_unique<EventCounter>(file);
  if (file.path == "anon_inode:[timerfd]") return std::make_unique<TimerSource>(file);
  if (file.path == "anon_inode:[signalfd]") return std::make_unique<SignalSource>(Scanner(file.details()));
  if (file.path == "anon_inode:[eventpoll]") return std::make_unique<EventPoll>(Scanner(file.details()));
  return nullptr;
}

}  // namespace belay::snapshot
