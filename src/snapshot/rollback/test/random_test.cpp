// Ranks change a few names at random, and the files must come back as they were at whichever checkpoint is asked for.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <random>

#include "base/path.h"
#include "snapshot/rollback/test/workbench.h"

namespace belay::snapshot::rollback {
namespace {

class Vandal {
 public:
  explicit Vandal(unsigned seed) : random_(seed) {}

  // Many of these fail, which is part of the test.
  void act() { static_cast<void>(below(2) == 0 ? change_a_name() : change_a_file()); }

 private:
  unsigned below(unsigned limit) { return random_() % limit; }
  unsigned size() { return below(16) == 0 ? below(400000) : below(3000); }
  std::string data() { return std::string(1 + size(), static_cast<char>(below(20) == 0 ? 0 : 'a' + below(26))); }

  std::string path() {
    std::string made(1, "abcde"[below(5)]);
    while (below(3) == 0) made += {'/', "abc"[below(3)]};
    return made;
  }

  long change_a_name() {
    const std::string first = path();
    const std::string second = path();
    switch (below(15)) {
      case 0: return unlink(first.c_str());
      case 1: return remove(first.c_str());
      case 2: return mkdir(first.c_str(), 0750);
      case 3: return symlink(second.c_str(), first.c_str());
      case 4: return link(first.c_str(), second.c_str());
      case 5: return truncate(first.c_str(), size());
      case 6: return renameat2(AT_FDCWD, first.c_str(), AT_FDCWD, second.c_str(), RENAME_EXCHANGE);
      case 7: return chmod(first.c_str(), 0700 | below(0100));
      case 8: return Fd(mkstemp((first + ".XXXXXX").data())).get();
      case 9: return setxattr(first.c_str(), "user.mark", second.data(), second.size(), 0);
      case 10: return below(2) == 0 ? removexattr(first.c_str(), "user.mark") : utimes(first.c_str(), nullptr);
      case 11: return syscall(SYS_rename, first.c_str(), second.c_str());
      default: return rename(first.c_str(), second.c_str());
    }
  }

  long change_a_file() {
    static Fd files[3];
    static FILE* stream = nullptr;
    constexpr int kFlags[] = {O_RDWR, O_RDWR | O_CREAT, O_WRONLY | O_CREAT | O_APPEND, O_WRONLY | O_CREAT | O_TRUNC};
    constexpr const char* kModes[] = {"r+", "a", "w", "wx"};
    Fd& file = files[below(3)];
    const std::string bytes = data();
    switch (below(11)) {
      case 0:
      case 1: file.reset(open(path().c_str(), kFlags[below(4)], 0640)); return 0;
      case 2: return pwrite(file.get(), bytes.data(), bytes.size(), size());
      case 3: return lseek(file.get(), size(), SEEK_SET);
      case 4: return ftruncate(file.get(), size());
      case 5: return dup2(files[below(3)].get(), file.get());
      case 6: return fill_a_mapping(file.get(), bytes);
      case 7:
        if (stream != nullptr) std::fclose(stream);
        return (stream = std::fopen(path().c_str(), kModes[below(4)])) != nullptr;
      case 8:
        return stream != nullptr && std::fseek(stream, size(), SEEK_SET) == 0 &&
               std::fwrite(bytes.data(), 1, bytes.size(), stream) > 0 && std::fflush(stream) == 0;
      case 9: return syscall(SYS_write, file.get(), bytes.data(), bytes.size());
      default: return write(file.get(), bytes.data(), bytes.size());
    }
  }

  static long fill_a_mapping(int fd, const std::string& bytes) {
    struct stat status {};
    fstat(fd, &status);
    const std::size_t length = std::min<std::size_t>(status.st_size, bytes.size());
    void* memory = mmap(nullptr, length, PROT_WRITE, MAP_SHARED, fd, 0);
    return memory == MAP_FAILED ? -1 : munmap(std::memcpy(memory, bytes.data(), length), length);
  }

  std::mt19937 random_;
};

void vandalise(unsigned seed) { Vandal(seed).act(); }

std::string first_difference(const Tree& wanted, const Tree& found) {
  const auto [left, right] = std::mismatch(wanted.begin(), wanted.end(), found.begin(), found.end());
  const auto show = [](auto at, const Tree& tree) {
    return at == tree.end() ? "nothing" : fmt::format("{} [{}] {:.50}", at->first, at->second.size(), at->second);
  };
  return left == wanted.end() && right == found.end() ? "" : show(left, wanted) + " is " + show(right, found);
}

class RandomChanges : public Workbench, public testing::WithParamInterface<unsigned> {
 protected:
  // False if a rank died.
  bool change_files(int count) {
    while (count-- > 0) {
      if (!try_to_tell(static_cast<int>(random() % ranks), vandalise, random())) return false;
    }
    return true;
  }

  std::mt19937 random{GetParam()};
  const int ranks = 1 + static_cast<int>(GetParam() % 3);
};

unsigned seeds() {
  const char* asked = getenv("BELAY_TEST_SEEDS");
  return asked != nullptr ? std::atoi(asked) : 16;
}

INSTANTIATE_TEST_SUITE_P(Seed, RandomChanges, testing::Range(0U, seeds()));

TEST_P(RandomChanges, GoBackToAnyCheckpointInAnyOrder) {
  const bool keeps_copies = GetParam() % 16 == 1;
  if (keeps_copies) put_job_folder_on_another_file_system();
  start_ranks(ranks);
  change_files(100);
  std::map<unsigned, Tree> kept;
  for (unsigned id = 1; id <= 8; ++id) {
    kept[id] = checkpoint(id);
    if (kept.size() > 3) kept.erase(kept.begin());
    std::set<std::uint64_t> ids;
    for (const auto& entry : kept) ids.insert(entry.first);
    prune(folder, ids);
    for (change_files(40); random() % 2 == 0; change_files(static_cast<int>(random() % 40))) {
      const auto& [target, tree] = *std::next(kept.begin(), static_cast<int>(random() % kept.size()));
      const std::string refused = refusal(request(target));
      if (keeps_copies && refused.starts_with("a hard link of")) return;
      ASSERT_EQ(refused, "no refusal");
      ASSERT_EQ(first_difference(tree, read_tree(work)), "") << "from " << id << " to " << target;
    }
  }
}

class RandomFaults : public RandomChanges {};
INSTANTIATE_TEST_SUITE_P(Seed, RandomFaults, testing::Range(0U, seeds() / 8));

TEST_P(RandomFaults, AKillOrAFullDiskAtAnyStepLosesNothing) {
  start_ranks(ranks);
  for (const char* name : {"/d", "/e"}) put_file(work + name, "not yet changed");
  const Tree first = checkpoint(1);
  change_files(10);
  const Tree second = checkpoint(2);
  for (const char* what : {"kill", "full"}) {
    for (const char* point : {"undo-note", "undo-keep", "undo-seal", "undo-sealed"}) {
      for (bool fired = false; !fired;) {
        arm(point, what);
        change_files(20);
        fired = disarm(point);
        restart(request(2));
        ASSERT_EQ(first_difference(second, read_tree(work)), "") << what << " at " << point;
      }
    }
    for (const char* point : {"rollback-take", "rollback-name", "rollback-keep", "rollback-bytes", "rollback-length",
                              "undo-note", "undo-seal"}) {
      for (bool fired = false; !fired; fired = disarm(point)) {
        restart(request(2));
        change_files(20);
        kill_ranks();
        arm(point, what);
        if (fork() == 0) {
          try {
            roll_back(request(1));
          } catch (const Failure&) {
            _exit(1);
          }
          _exit(0);
        }
        wait(nullptr);
      }
      const bool older = random() % 2 == 0;
      restart(request(older ? 1 : 2));
      ASSERT_EQ(first_difference(older ? first : second, read_tree(work)), "") << what << " at " << point;
    }
  }
}

}  // namespace
}  // namespace belay::snapshot::rollback
