// belay-criu: saves and restores a rank with CRIU in place of Belay's own code.
//
//   belay-criu check                           whether CRIU is installed and works here
//   belay-criu dump                            started by the rank; snapshot/external.h has the exchange
//   belay-criu restore IMAGE HANDOFF REPORT    started by belay-restore; stays as the rank's parent, and ends with it
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <arch/cpu_features.h>
#include <csignal>
#include <cstdlib>
#include <memory>

#include "base/error.h"
#include "base/path.h"
#include "base/program.h"
#include "base/split.h"
#include "snapshot/proc/proc.h"
#include "store/image/image.h"
#include "store/image/objects.h"

namespace belay::snapshot::criu {
namespace {

namespace image = store::image;
using Words = std::vector<std::string>;

// An image's notes: the rank's id, CRIU's names for its three standard streams and for the pipe that it waits on, and
// then the options that a restore must repeat.
enum Note : std::uint8_t { kPid, kFirstPipe, kFirstOption = kFirstPipe + 4 };

// Outside root's PATH it is in sbin.
std::string find_criu() {
  const char* path = std::getenv("PATH");
  const std::string folders = fmt::format("{}:/usr/local/sbin:/usr/sbin", path ? path : "");
  for (const std::string_view folder : split(folders, ":")) {
    std::string program = fmt::format("{}/criu", folder);
    if (program.starts_with('/') && access(program.c_str(), X_OK) == 0) return program;
  }
  fail("criu is not installed; install it, or leave out --checkpointer criu");
}

// The first need not be the one that it stopped at.
std::string first_errors(const std::string& log) {
  std::string errors;
  Scanner rest(log);
  for (int count = 0; count < 3 && (rest = rest.after("Error (").after("): ")); ++count) {
    errors += fmt::format("{}{}", count ? "; " : "", rest.line());
  }
  return errors.empty() ? std::string(Scanner(log).line()) : errors;
}

// CRIU inherits `passed` as its descriptors from 3 up, and nothing else.
void run_criu(Words words, const std::vector<int>& passed = {}) {
  const std::string action = words[0];
  words.insert(words.begin(), find_criu());
  if (geteuid() != 0) words.emplace_back("--unprivileged");
  const std::vector<char*> arguments = exec_list(words);

  const Fd log(memfd_create("log", MFD_CLOEXEC));
  std::vector<Fd> sources;
  for (const int fd : {log.get(), log.get(), log.get()}) sources.emplace_back(fcntl(fd, F_DUPFD_CLOEXEC, 16));
  for (const int fd : passed) sources.emplace_back(fcntl(fd, F_DUPFD_CLOEXEC, 16));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int next = 0;
  for (const Fd& source : sources) posix_spawn_file_actions_adddup2(&actions, source.get(), next++);
  posix_spawn_file_actions_addclosefrom_np(&actions, next);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);  // to the empty set
  pid_t pid = 0;
  errno = posix_spawn(&pid, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  if (errno != 0 || waitpid(pid, &status, 0) != pid) fail_errno("cannot run {}", words[0]);
  if (status == 0) return;
  lseek(log.get(), 0, SEEK_SET);
  fail("`criu {}` failed: {} (it needs root or CAP_CHECKPOINT_RESTORE, and a release that knows this kernel)", action,
       first_errors(read_all(log.get(), "CRIU's log")));
}

void sync_if_there(const std::string& path) {
  if (const auto file = File::try_open(path, O_RDONLY | O_NONBLOCK)) file->sync();
}

void sync_open_files(const std::string& pid) {
  const std::string folder = "/proc/" + pid + "/fd/";
  for (const std::string& fd : list_folder(folder)) {
    struct stat status {};
    if (stat((folder + fd).c_str(), &status) == 0 && S_ISREG(status.st_mode)) sync_if_there(folder + fd);
  }
}

// Puts CRIU's files under checksums. Returns their size.
std::uint64_t write_index(const std::string& folder, std::uint64_t checkpoint, Words notes) {
  image::Index index{.checkpoint = checkpoint, .machine = arch::kMachine, .cpu_features = arch::cpu_features()};
  index.foreign = {"criu", std::move(notes), {}};
  std::uint64_t total = 0;
  for (const std::string& name : list_folder(folder)) {
    const File file = File::open(fmt::format("{}/{}", folder, name), O_RDONLY);
    const std::uint64_t bytes = file.stamp().size;
    index.foreign.files.push_back({name, bytes, checksum_file(file, bytes)});
    file.sync();
    total += bytes;
  }
  replace_file(image::index_path(folder), encode(index), Durable::kYes);
  sync_path(parent_path(folder));
  return total;
}

std::uint64_t dump(const Words& request) {
  const std::string& pid = request.at(0);
  const std::string& folder = request.at(1);
  Words notes{pid};
  for (int fd = 0; fd < 3; ++fd) notes.push_back("pipe:[" + request.at(3 + fd) + "]");
  notes.push_back(read_link("/proc/self/fd/1"));
  notes.emplace_back("--file-locks");
  if (std::to_string(getsid(std::stoi(pid))) != pid) notes.emplace_back("--shell-job");

  image::make_folder(folder);
  Words words{"dump", "--tree", pid, "--images-dir", folder, "--leave-running", "--ghost-limit", "2047M"};
  words.insert(words.end(), notes.begin() + kFirstOption, notes.end());
  run_criu(words);
  sync_open_files(pid);
  for (std::size_t i = 6; i < request.size(); ++i) sync_if_there(request[i]);
  return write_index(folder, std::stoull(request.at(2)), notes);
}

// Whether the rank has sent SIGUSR1, which is blocked, rather than died.
bool await_rank() {
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGUSR1);
  const timespec nap{0, 100'000'000};
  for (pollfd answers{1, 0, 0}; poll(&answers, 1, 0) == 0;) {
    if (sigtimedwait(&wanted, nullptr, &nap) == SIGUSR1) return true;
  }
  return false;
}

int serve_rank() {
  const std::string text = read_all(0, "the request");
  Words request;
  for (std::size_t start = 0; start < text.size(); start += request.back().size() + 1)
    request.emplace_back(&text[start]);
  prctl(PR_SET_PTRACER, std::stoi(request.at(0)));  // under Yama, for taking the descriptors back
  write_all(1, fmt::format("ready {}", getpid()), "the answer");
  if (!await_rank()) return 1;
  std::string answer;
  try {
    answer = fmt::format("saved {}", dump(request));
  } catch (const std::exception& failure) {
    answer = fmt::format("failed {}", failure.what());
  }
  write_all(1, answer, "the answer");
  pollfd answers{1, 0, 0};
  poll(&answers, 1, -1);
  return 0;
}

// CRIU brings a process back under its old id. The one that was saved may not have been reaped yet.
void await_free_id(const std::string& pid) {
  for (int naps = 0; path_exists("/proc/" + pid); ++naps) {
    if (naps == 1000) fail("CRIU needs the process id {}, which is in use; restart later or on another host", pid);
    usleep(10'000);
  }
}

pid_t restore(const std::string& folder, const std::string& handoff) {
  image::verify(folder);
  const Words notes = image::read_index(folder).foreign.notes;
  await_free_id(notes.at(kPid));
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) fail_errno("cannot make a pipe");
  const Fd reading_end(ends[0]);
  write_all(Fd(ends[1]).get(), "restored " + handoff, "a pipe");

  // CRIU writes into its working folder, and a committed image is never changed.
  std::string scratch = "/tmp/belay-criu-XXXXXX";
  if (!mkdtemp(scratch.data())) fail_errno("cannot create a folder in /tmp");
  const auto remove = [](const std::string* path) { remove_tree(*path); };
  const std::unique_ptr<std::string, decltype(remove)> removal(&scratch, remove);
  Words words{"restore", "--images-dir", folder, "--work-dir", scratch, "--restore-detached", "--restore-sibling"};
  for (int i = 0; i < 4; ++i) {
    words.insert(words.end(), {"--inherit-fd", fmt::format("fd[{}]:{}", 3 + i, notes.at(kFirstPipe + i))});
  }
  words.insert(words.end(), notes.begin() + kFirstOption, notes.end());
  run_criu(words, {0, 1, 2, reading_end.get()});
  return std::stoi(notes[kPid]);
}

int end_like(pid_t rank) {
  int status = 0;
  while (waitpid(rank, &status, __WALL) < 0 && errno == EINTR) {
  }
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  sigset_t none;
  sigemptyset(&none);
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(WTERMSIG(status), SIG_DFL);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  return raise(WTERMSIG(status));
}

int obey(const Words& words) {
  const int report = words.size() == 4 ? std::atoi(words[3].c_str()) : 2;
  try {
    if (words == Words{"dump"}) return serve_rank();
    if (words == Words{"check"}) return run_criu(words), 0;
    if (words.size() != 4 || words[0] != "restore") fail("belay-criu is started by `belay run --checkpointer criu`");
    const pid_t rank = restore(words[1], words[2]);
    for (const int fd : {0, 1, 2, report}) close(fd);
    return end_like(rank);
  } catch (const std::exception& failure) {
    write_all(report, fmt::format("{}\n", failure.what()), "the report");
    return dynamic_cast<const image::Damaged*>(&failure) ? image::kStatusDamaged : image::kStatusRefused;
  }
}

}  // namespace
}  // namespace belay::snapshot::criu

int main(int count, char** words) { return belay::snapshot::criu::obey({words + 1, words + count}); }
