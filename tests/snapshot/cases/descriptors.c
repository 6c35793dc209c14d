#include <dirent.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

#include "case.h"

CASE(offsets_and_flags) {
  CHECK(!mkdir("sub", 0700) && !chdir("sub"));
  umask(027);
  const int fd = open("data", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  put(fd, "0123456789");
  lseek(fd, 4, SEEK_SET);
  const int duplicate = dup2(fd, 700), separate = open("data", O_RDWR), folder = open(".", O_PATH);
  lseek(separate, 4, SEEK_SET);
  const int null = open("/dev/null", O_WRONLY), status = open("/proc/self/status", O_RDONLY);
  await_restore();
  CHECK(reads(fd, "45") && reads(duplicate, "67") && reads(separate, "45"));
  CHECK(fcntl(fd, F_GETFD) == FD_CLOEXEC && fcntl(duplicate, F_GETFD) == 0 && !(fcntl(fd, F_GETFL) & O_NONBLOCK));
  CHECK(!faccessat(folder, "data", F_OK, 0) && !access("data", F_OK) && umask(0) == 027 && reads(status, "Name:"));
  put(null, "x");
  CHECK(dup(0) == status + 1);
}

CASE(many_descriptors) {
  struct rlimit limit;
  getrlimit(RLIMIT_NOFILE, &limit);
  const int count = limit.rlim_max > 2100 ? 2000 : 900;
  limit.rlim_cur = count + 50;
  CHECK(!setrlimit(RLIMIT_NOFILE, &limit));
  put(creat("data", 0600), "x");
  for (int fd = 4; fd < count; ++fd) CHECK(open("data", O_RDONLY) == fd && lseek(fd, fd, SEEK_SET) == fd);
  await_restore();
  for (int fd = 4; fd < count; ++fd) CHECK(lseek(fd, 0, SEEK_CUR) == fd);
}

CASE(unlinked_file) {
  const int fd = open("scratch", O_RDWR | O_CREAT, 0600), writer = open("scratch", O_WRONLY | O_APPEND);
  unlink("scratch");
  CHECK(pwrite(fd, "far", 3, 1 << 20) == 3);
  put(fd, "near");
  await_restore();
  put(writer, "ther");
  CHECK(lseek(fd, 0, SEEK_CUR) == 4 && lseek(fd, 0, SEEK_SET) == 0 && reads(fd, "near"));
  CHECK(lseek(fd, -7, SEEK_END) == 1 << 20 && reads(fd, "farther") && access("scratch", F_OK) < 0);
}

CASE(moved_standard_output) {
  const int saved = dup(1);
  CHECK(dup2(creat("log", 0600), 1) == 1);
  put(1, "before ");
  await_restore();
  put(1, "after");
  CHECK(dup2(saved, 1) == 1 && reads(open("log", O_RDONLY), "before after"));
}

CASE(standard_input_that_does_not_block) {
  CHECK(!fcntl(0, F_SETFL, O_NONBLOCK));
  await_restore();
  CHECK((fcntl(0, F_GETFL) & O_NONBLOCK) && !(fcntl(1, F_GETFL) & O_NONBLOCK));
}

CASE(file_locks) {
  struct flock range = {.l_type = F_WRLCK, .l_start = 10, .l_len = 5};
  CHECK(!fcntl(open("record", O_RDWR | O_CREAT, 0600), F_SETLK, &range));
  CHECK(!fcntl(open("description", O_RDWR | O_CREAT, 0600), F_OFD_SETLK, &range));
  CHECK(!flock(creat("whole", 0600), LOCK_EX) && open("record", O_RDONLY) > 0);
  await_restore();
  if (fork() == 0) {
    for (int i = 0; i < 2; ++i) {
      struct flock found = {.l_type = F_RDLCK};
      CHECK(!fcntl(open(i ? "record" : "description", O_RDWR), F_GETLK, &found));
      CHECK(found.l_type == F_WRLCK && found.l_start == 10 && found.l_len == 5);
    }
    CHECK(flock(open("whole", O_RDONLY), LOCK_SH | LOCK_NB) < 0);
    _exit(0);
  }
  int status = 1;
  CHECK(wait(&status) > 0 && status == 0);
}

CASE(pipes) {
  int full[2], ended[2];
  static char block[200000], copy[sizeof block];
  memset(block, 'p', sizeof block);
  CHECK(!pipe2(full, O_NONBLOCK) && !pipe(ended) && fcntl(full[1], F_SETPIPE_SZ, 1 << 18) > 0);
  CHECK(write(full[1], block, sizeof block) == sizeof block);
  put(ended[1], "last");
  close(ended[1]);
  await_restore();
  CHECK(read(full[0], copy, sizeof copy) == sizeof copy && !memcmp(block, copy, sizeof copy));
  CHECK(read(full[0], copy, 1) < 0 && errno == EAGAIN);
  close(full[1]);
  CHECK(read(full[0], copy, 1) == 0 && reads(ended[0], "last") && read(ended[0], copy, 1) == 0);
}

CASE(socket_pairs) {
  int stream[2], packets[2], ended[2];
  static char block[40000];
  CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, stream) && !socketpair(AF_UNIX, SOCK_DGRAM, 0, packets));
  CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ended));
  put(stream[0], "there");
  put(stream[1], "back");
  put(packets[0], "one");
  CHECK(write(packets[0], block, sizeof block) == sizeof block);
  put(ended[0], "last");
  close(ended[0]);
  await_restore();
  put(stream[0], " again");
  CHECK(reads(stream[1], "there again") && reads(stream[0], "back"));
  CHECK(read(packets[1], block, sizeof block) == 3);
  CHECK(read(packets[1], block, sizeof block) == sizeof block);
  CHECK(reads(ended[1], "last") && read(ended[1], block, 1) == 0);
}

CASE(event_descriptors) {
  sigset_t user;
  sigemptyset(&user);
  sigaddset(&user, SIGUSR1);
  sigprocmask(SIG_BLOCK, &user, NULL);
  const int poller = epoll_create1(0), counter = eventfd(5, 0), signals = signalfd(-1, &user, 0);
  const int expired = timerfd_create(CLOCK_MONOTONIC, 0), distant = timerfd_create(CLOCK_MONOTONIC, 0);
  CHECK(!timerfd_settime(expired, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL));
  CHECK(!timerfd_settime(distant, 0, &(struct itimerspec){.it_value.tv_sec = 1000}, NULL));
  CHECK(poll(&(struct pollfd){expired, POLLIN, 0}, 1, -1) == 1);
  CHECK(!epoll_ctl(poller, EPOLL_CTL_ADD, counter, &(struct epoll_event){EPOLLIN, {.u64 = 0xfeedfacecafe}}));
  await_restore();
  struct epoll_event event;
  eventfd_t count = 0;
  CHECK(epoll_wait(poller, &event, 1, 0) == 1 && event.data.u64 == 0xfeedfacecafe);
  CHECK(!eventfd_read(counter, &count) && count == 5 && !eventfd_read(expired, &count) && count == 1);
  struct itimerspec left;
  CHECK(!timerfd_gettime(distant, &left) && left.it_value.tv_sec > 800);
  struct signalfd_siginfo info;
  CHECK(!raise(SIGUSR1) && read(signals, &info, sizeof info) > 0 && info.ssi_signo == SIGUSR1);
}

CASE(semaphores_and_counters) {
  int fds[2][3];
  for (int count = 0; count < 3; ++count) {
    fds[0][count] = eventfd(count, EFD_NONBLOCK);
    fds[1][count] = eventfd(count, EFD_NONBLOCK | EFD_SEMAPHORE);
  }
  await_restore();
  for (eventfd_t count = 0, got = 0; count < 3; ++count) {
    CHECK(!eventfd_write(fds[0][count], 2) && !eventfd_read(fds[0][count], &got) && got == count + 2);
    CHECK(!eventfd_write(fds[1][count], 2));
    for (eventfd_t i = 0; i < count + 2; ++i) CHECK(!eventfd_read(fds[1][count], &got) && got == 1);
    CHECK(eventfd_read(fds[1][count], &got) < 0);
  }
}

CASE(growing_log) {
  const int fd = open("log", O_WRONLY | O_CREAT | O_APPEND, 0600);
  put(fd, "before ");
  await_restore();
  put(fd, "after");
}
