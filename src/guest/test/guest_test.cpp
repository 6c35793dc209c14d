#include "guest/guest.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <thread>

#include "base/error.h"
#include "guest/proc.h"

namespace belay::guest {
namespace {

using std::chrono_literals::operator""s;
using std::chrono_literals::operator""ms;

Linker linker;

// A function of the guest's libc. Only for use in the guest.
#define LIBC(name) reinterpret_cast<decltype(&::name)>(linker.dlsym(RTLD_DEFAULT, #name))

Program plain_program(bool switch_by_system_call = false) {
  return {.stub = BELAY_GUEST_STUB, .switch_by_system_call = switch_by_system_call};
}

void keep_linker(const Linker& given, void*) { linker = given; }

bool readable(int fd, int milliseconds = 0) {
  pollfd event{fd, POLLIN, 0};
  return poll(&event, 1, milliseconds) == 1;
}

bool arena_is_empty() { return read_file("/proc/self/maps").find("\n2000") == std::string::npos; }

class GuestTest : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    guest.emplace(plain_program(GetParam()), keep_linker, nullptr);
    ASSERT_EQ(guest->await_boot(-1, 100s), Guest::Boot::kDone);
  }

  void TearDown() override {
    guest.reset();
    EXPECT_EQ(open_descriptors(), descriptors_before);
    EXPECT_TRUE(arena_is_empty());
  }

  void start_guest_thread(void* (*body)(void*)) {
    ASSERT_TRUE(guest->call([&] {
      pthread_t thread{};
      LIBC(pthread_create)(&thread, nullptr, body, nullptr);
    }));
  }

  const std::vector<int> descriptors_before = open_descriptors();
  std::optional<Guest> guest;
};

INSTANTIATE_TEST_SUITE_P(BySystemCall, GuestTest, testing::Bool());

TEST_P(GuestTest, KeepsItsMemoryInTheArena) {
  std::uintptr_t addresses[4] = {};
  char kept = 0;
  ASSERT_TRUE(guest->call([&] {
    auto* large = static_cast<char*>(LIBC(malloc)(1 << 20));
    large[12345] = 'k';
    void* neighbour = LIBC(mmap)(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    auto* grown = static_cast<char*>(LIBC(realloc)(large, 64 << 20));
    kept = grown[12345];
    int i = 0;
    for (void* each : {LIBC(malloc)(10), neighbour, static_cast<void*>(grown), LIBC(sbrk)(0)}) {
      addresses[i++] = reinterpret_cast<std::uintptr_t>(each);
    }
  }));
  for (const std::uintptr_t address : addresses) EXPECT_TRUE(in_arena(address)) << std::hex << address;
  EXPECT_EQ(kept, 'k');
  EXPECT_FALSE(arena_is_empty());
}

TEST_P(GuestTest, KeepsItsDescriptorsOutOfTheWay) {
  const int lowest_free = Fd::open("/dev/null", O_RDONLY).get();
  int ends[2] = {};
  ASSERT_TRUE(guest->call([&] {
    LIBC(pipe)(ends);
    LIBC(close)(ends[1]);
    LIBC(close)(STDERR_FILENO);
  }));
  EXPECT_EQ(Fd::open("/dev/null", O_RDONLY).get(), lowest_free);
  EXPECT_EQ(fcntl(ends[0], F_GETFD), FD_CLOEXEC);
  const Freeze freeze;
  EXPECT_EQ(std::count(freeze.descriptors().begin(), freeze.descriptors().end(), ends[0]), 1);
  EXPECT_EQ(open_descriptors().size(), descriptors_before.size() + freeze.descriptors().size());
}

TEST_P(GuestTest, FreezesAndEndsItsThreads) {
  static std::atomic<int> rounds;
  start_guest_thread([](void*) -> void* {
    for (;; ++rounds) LIBC(close)(LIBC(dup)(STDERR_FILENO));
  });
  std::vector<int> threads;
  {
    const Freeze freeze;
    const int before = rounds;
    std::this_thread::sleep_for(20ms);
    EXPECT_LE(rounds, before + 1);
    threads = freeze.threads();
  }
  EXPECT_EQ(threads.size(), 2);
  guest.reset();
  for (const int thread : threads) EXPECT_NE(thread_state(thread), 'S');
}

TEST_P(GuestTest, SurvivesExit) {
  EXPECT_FALSE(readable(guest->lost_descriptor()));
  EXPECT_FALSE(guest->call([] { LIBC(exit)(3); }));
  EXPECT_TRUE(readable(guest->lost_descriptor()));
  EXPECT_EQ(guest->why_lost(), "called exit(3)");
  EXPECT_FALSE(guest->call([] {}));
}

TEST_P(GuestTest, SurvivesAbortWithTheCallersMaskIntact) {
  sigset_t mask;
  sigemptyset(&mask);
  sigaddset(&mask, SIGABRT);
  pthread_sigmask(SIG_BLOCK, &mask, nullptr);
  EXPECT_FALSE(guest->call([] { LIBC(abort)(); }));
  EXPECT_EQ(guest->why_lost(), "aborted");
  pthread_sigmask(SIG_UNBLOCK, &mask, &mask);
  EXPECT_TRUE(sigismember(&mask, SIGABRT));
}

TEST_P(GuestTest, SurvivesAFaultWithTheRoundingModeIntact) {
  std::fesetround(FE_UPWARD);
  EXPECT_FALSE(guest->call([] { LIBC(puts)(reinterpret_cast<const char*>(8)); }));
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(guest->why_lost(), "crashed with signal 11");
}

TEST_P(GuestTest, ReportsTheCrashOfItsOwnThread) {
  start_guest_thread([](void*) -> void* { return LIBC(strdup)(reinterpret_cast<const char*>(8)); });
  EXPECT_TRUE(readable(guest->lost_descriptor(), 100000));
  EXPECT_EQ(guest->why_lost(), "crashed with signal 11");
}

TEST_P(GuestTest, RevokePullsOutACallerThatBlocksAllSignals) {
  std::atomic<bool> entered = false;
  std::thread caller([&] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    EXPECT_FALSE(guest->call([&] {
      for (entered = true;;) LIBC(pause)();
    }));
  });
  while (!entered) std::this_thread::yield();
  guest->revoke();
  caller.join();
  EXPECT_FALSE(guest->call([] {}));
  EXPECT_FALSE(readable(guest->lost_descriptor()));
}

TEST_P(GuestTest, RunsHandlersOnTheApplicationsThreadPointer) {
  static pthread_t seen;
  const auto handler = +[](int) { seen = pthread_self(); };
  seen = {};
  EXPECT_EQ(signal(SIGUSR1, handler), SIG_DFL);
  const long process = getpid();
  const long thread = gettid();
  pthread_t before{};
  pthread_t after{};
  ASSERT_TRUE(guest->call([&] {
    LIBC(signal)(SIGUSR1, SIG_IGN);
    before = LIBC(pthread_self)();
    tgkill(process, thread, SIGUSR1);
    after = LIBC(pthread_self)();
  }));
  EXPECT_EQ(seen, pthread_self());
  EXPECT_EQ(before, after);
  EXPECT_EQ(signal(SIGUSR1, SIG_DFL), handler);
}

TEST_P(GuestTest, IgnoresItsBrokenPipes) {
  long written = 0;
  EXPECT_TRUE(guest->call([&] {
    int ends[2] = {};
    LIBC(pipe)(ends);
    LIBC(close)(ends[0]);
    written = LIBC(write)(ends[1], "x", 1);
  }));
  EXPECT_EQ(written, -1);
}

TEST_P(GuestTest, LeavesChildrenTheirOwnFate) {
  EXPECT_EQ(WEXITSTATUS(std::system("exit 7")), 7);
  for (const int fatal : {SIGSEGV, SIGPIPE}) {
    const pid_t child = fork();
    if (child == 0) _exit(arena_is_empty() ? raise(fatal) : 1);
    int status = 0;
    waitpid(child, &status, 0);
    EXPECT_EQ(WTERMSIG(status), fatal);
  }
  int status = 0;
  EXPECT_TRUE(guest->call([&] { status = LIBC(system)("exit 5"); }));
  EXPECT_EQ(WEXITSTATUS(status), 5);
}

TEST_P(GuestTest, LetsNoFaultOfTheApplicationsBeIgnored) {
  const auto before = signal(SIGILL, SIG_IGN);
  const pid_t child = fork();
  if (child == 0) {
    alarm(100);
    __builtin_trap();
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(WTERMSIG(status), SIGILL);
  signal(SIGILL, before);
}

TEST(GuestBoot, CanBeInterruptedOrTimeOut) {
  Guest guest(
      plain_program(),
      [](const Linker& given, void*) {
        for (linker = given;;) LIBC(pause)();
      },
      nullptr);
  EXPECT_EQ(guest.await_boot(-1, 5ms), Guest::Boot::kTimedOut);
  EXPECT_EQ(guest.await_boot(Fd::open("/dev/null", O_RDONLY).get(), 100s), Guest::Boot::kInterrupted);
}

TEST(GuestBoot, CanBeDiscardedAtAnyInstant) {
  for (int delay = 0; delay < 2000; delay += 50) {
    const Guest guest(plain_program(), keep_linker, nullptr);
    usleep(delay);
  }
  EXPECT_TRUE(arena_is_empty());
}

TEST(GuestBoot, NamesAMissingStub) {
  try {
    const Guest guest({.stub = "/missing/stub"}, keep_linker, nullptr);
    FAIL();
  } catch (const Failure& failure) {
    EXPECT_STREQ(failure.what(), "cannot open /missing/stub: No such file or directory");
  }
  EXPECT_TRUE(arena_is_empty());
}

}  // namespace
}  // namespace belay::guest

// A crash must have its default action here, even under AddressSanitizer.
extern "C" const char* __asan_default_options() { return "handle_segv=0"; }  // NOLINT: the sanitizer's name for it
