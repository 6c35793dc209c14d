#include "snapshot/rollback/test/workbench.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <numeric>

#include "base/path.h"
#include "snapshot/rollback/rollback.h"
#include "snapshot/rollback/undo/attributes.h"
#include "snapshot/rollback/undo/files.h"

namespace belay::snapshot::rollback {
namespace {

struct Command {
  void (*action)(unsigned);
  unsigned number;
};

std::string job_folder;
int own_rank = 0;

std::string make_temporary_folder(std::string pattern) { return absolute_path(mkdtemp(pattern.data())); }

void add_to_tree(const std::string& folder, const std::string& prefix, std::map<ino_t, std::string>& first_names,
                 Tree& tree) {
  for (const std::string& name : list_folder(folder)) {
    const std::string path = join(folder, name);
    const struct stat status = status_of(path).value();
    std::string& state = tree[prefix + name] = fmt::format("{:o} {}", status.st_mode, link_target(path));
    if (S_ISLNK(status.st_mode)) continue;
    for (const auto& [key, value] : Attributes::of(path).extended) state += fmt::format("{}={} ", key, value);
    if (S_ISDIR(status.st_mode)) add_to_tree(path, prefix + name + "/", first_names, tree);
    if (!S_ISREG(status.st_mode)) continue;
    const std::string& first_name = first_names.emplace(status.st_ino, prefix + name).first->second;
    state += fmt::format("{} {} {}", first_name, time_of(status.st_mtim), read_file(path));
  }
}

}  // namespace

Tree read_tree(const std::string& folder) {
  Tree tree;
  std::map<ino_t, std::string> first_names;
  add_to_tree(folder, "", first_names, tree);
  return tree;
}

void put_file(const std::string& path, const std::string& content) {
  write_all(Fd::open(path, O_WRONLY | O_CREAT | O_TRUNC).get(), content, path);
}

// In memory, where a sync costs nothing.
Workbench::Workbench()
    : root(make_temporary_folder("/dev/shm/rollback-test-XXXXXX")), work(root + "/work"), folder(root + "/job") {
  for (const std::string& path : {work, folder, root + "/faults"}) make_private_folder(path);
  setenv("BELAY_FAULTS", (root + "/faults").c_str(), 1);
}

Workbench::~Workbench() {
  kill_ranks();
  remove_tree(root);
  if (!other_root_.empty()) remove_tree(other_root_);
}

void Workbench::put_job_folder_on_another_file_system() {
  folder = other_root_ = make_temporary_folder(testing::TempDir() + "rollback-test-XXXXXX");
}

void Workbench::start_ranks(int count) {
  job_folder = folder;
  for (own_rank = 0; own_rank < count; ++own_rank) {
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    const Fd theirs(ends[1]);
    ranks_.push_back({fork(), Fd(ends[0])});
    if (ranks_.back().pid != 0) continue;
    ranks_.clear();
    // If the test's own output goes to a file, that is not the job's.
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(Fd::open("/dev/null", O_WRONLY).get(), stream);
    if (chdir(work.c_str()) != 0) _exit(1);
    for (Command command{}; recv(theirs.get(), &command, sizeof command, MSG_WAITALL) == sizeof command;) {
      [&]() noexcept { command.action(command.number); }();
      send(theirs.get(), "", 1, MSG_NOSIGNAL);
    }
    _exit(0);
  }
}

bool Workbench::try_to_tell(int rank, Action action, unsigned number) {
  const Command command{action, number};
  char done = 0;
  send(ranks_[rank].link.get(), &command, sizeof command, MSG_NOSIGNAL);
  return recv(ranks_[rank].link.get(), &done, 1, 0) == 1;
}

void Workbench::tell(int rank, Action action, unsigned number) { ASSERT_TRUE(try_to_tell(rank, action, number)); }

Tree Workbench::checkpoint(unsigned id) {
  prepare(folder, {work, exclude});
  for (int rank = 0; rank < static_cast<int>(ranks_.size()); ++rank) {
    tell(
        rank, [](unsigned number) { begin_interval(job_folder, own_rank, number); }, id);
    tell(rank, [](unsigned) { note_outcome(true); });
  }
  return read_tree(work);
}

void Workbench::kill_ranks() {
  for (Rank& rank : ranks_) {
    if (rank.pid == 0) continue;
    kill(rank.pid, SIGKILL);
    waitpid(std::exchange(rank.pid, 0), nullptr, 0);
  }
}

Request Workbench::request(unsigned id) const {
  std::vector<int> all(ranks_.size());
  std::iota(all.begin(), all.end(), 0);
  return {.folder = folder, .checkpoint = id, .ranks = all, .ranks_here = all};
}

std::string Workbench::restart(const Request& request) {
  kill_ranks();
  prepare(folder, {work, exclude});
  std::string report;
  for (const std::string& line : roll_back(request)) report += line + "\n";
  const int count = static_cast<int>(std::exchange(ranks_, {}).size());
  start_ranks(count);
  for (int rank = 0; rank < count; ++rank) tell(rank, [](unsigned) { resume_after_restore(job_folder, own_rank); });
  return report;
}

std::string Workbench::refusal(const Request& request) {
  const Tree before = read_tree(work);
  try {
    restart(request);
    return "no refusal";
  } catch (const Failure& failure) {
    EXPECT_TRUE(read_tree(work) == before);
    return failure.what();
  }
}

void Workbench::arm(const std::string& point, const std::string& what) { put_file(root + "/faults/" + point, what); }
bool Workbench::disarm(const std::string& point) { return unlink((root + "/faults/" + point).c_str()) != 0; }

}  // namespace belay::snapshot::rollback
