#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>

#include "base/path.h"
#include "snapshot/rollback/rollback.h"
#include "snapshot/rollback/test/workbench.h"
#include "snapshot/rollback/undo/files.h"
#include "snapshot/rollback/undo/sync_budget.h"

namespace belay::snapshot::rollback {
namespace {

class RollBack : public Workbench {
 protected:
  // A rank and a checkpoint, with a log that is also called twin and that the job's folder cannot link to.
  Tree checkpoint_with_twins() {
    put_job_folder_on_another_file_system();
    put_file(work + "/log", "first\n");
    EXPECT_EQ(link((work + "/log").c_str(), (work + "/twin").c_str()), 0);
    start_ranks(1);
    return checkpoint(1);
  }
};

void append_to(const std::string& path, const std::string& text) {
  write_all(Fd::open(path, O_WRONLY | O_CREAT | O_APPEND).get(), text, path);
}

void append_a_line(unsigned) { append_to("log", "line\n"); }

void append_lines_to_held_log(unsigned lines) {
  static const int held = open("log", O_WRONLY | O_CREAT | O_APPEND, 0600);
  while (lines-- > 0) write_all(held, "line\n", "log");
}

std::size_t bytes_under(const std::string& folder) {
  std::size_t bytes = 0;
  for (const auto& [path, state] : read_tree(folder)) bytes += state.size();
  return bytes;
}

#define EXPECT_HAS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)

TEST_F(RollBack, NeverCopiesAFileThatOnlyGrows) {
  put_file(work + "/log", std::string(8 << 20, 'x'));
  start_ranks(1);
  checkpoint(1);
  tell(0, append_a_line);
  tell(0, [](unsigned) {
    FILE* stream = std::fopen("log", "r+");
    std::fseek(stream, 0, SEEK_END);
    std::fputs("more\n", stream);
    std::fclose(stream);
    std::rename("log", "log.1");
    std::rename("log.1", "log");
  });
  EXPECT_LT(status_of(folder + "/undo/" + list_folder(folder + "/undo").front() + "/log")->st_size, 2000);
  EXPECT_EQ(restart(request(1)),
            fmt::format("rolled back log to checkpoint 1; what that took away is kept in {}/taken/1\n", folder));
  EXPECT_EQ(read_file(folder + "/taken/1/changed" + work + "/log.from-8388608"), "line\nmore\n");
  EXPECT_EQ(restart(request(1)), "");
}

TEST_F(RollBack, KeepsWhatItTakesAway) {
  put_file(work + "/state", "old");
  start_ranks(1);
  checkpoint(1);
  tell(0, [](unsigned) {
    put_file("state", "newer");
    mkdir("out", 0700);
    put_file("out/result", "42");
  });
  restart(request(1));
  EXPECT_EQ(read_file(folder + "/taken/1/changed" + work + "/state"), "newer");
  EXPECT_EQ(read_file(folder + "/taken/1/removed" + work + "/out/result"), "42");
}

TEST_F(RollBack, NotesARepeatedReplacementOnce) {
  start_ranks(1);
  const auto replace_often = [](unsigned times) {
    while (times-- > 0) replace_file("state", "step", Durable::kNo);
  };
  tell(0, replace_often, 1);
  checkpoint(1);
  tell(0, replace_often, 1);
  const std::size_t after_one = bytes_under(folder);
  tell(0, replace_often, 100);
  EXPECT_EQ(bytes_under(folder), after_one);
}

TEST_F(RollBack, RefusesWhatOthersHaveDoneUnlessToldToGoOn) {
  const std::string log = work + "/log";
  put_file(log, "first\n");
  start_ranks(1);
  const Tree before = checkpoint(1);
  tell(0, append_a_line);
  tell(0, [](unsigned) { put_file("new", ""); });

  put_file(log, "fir");
  EXPECT_HAS(refusal(request(1)), log + " cannot be rolled back to checkpoint 1: it had 6 bytes then");
  put_file(log, "another file\n");
  EXPECT_HAS(refusal(request(1)), "replaced or rewritten");
  unlink(log.c_str());
  EXPECT_HAS(refusal(request(1)), "removed it since; put the job's own file back, or restart with --force");

  put_file(log, "another file\n");
  Request forced = request(1);
  forced.force = true;
  EXPECT_HAS(restart(forced), log + " is not rolled back");
  EXPECT_FALSE(path_exists(work + "/new"));
  exclude = {"log"};
  EXPECT_EQ(restart(request(1)), "");
  EXPECT_EQ(read_file(log), "another file\n");

  exclude = {};
  put_file(log, "first\nline\n");
  restart(request(1));
  EXPECT_TRUE(read_tree(work) == before);
}

TEST_F(RollBack, LeavesAFileThatWasOnlyOpenedForUpdate) {
  put_file(work + "/input", "steps 10\n");
  start_ranks(1);
  tell(0, [](unsigned) { open("input", O_RDWR); });
  checkpoint(1);
  put_file(work + "/input", "steps 2000\n");
  EXPECT_EQ(restart(request(1)), "");
}

TEST_F(RollBack, LeavesExcludedPaths) {
  exclude = {"*.trace", "./scratch/", work + "/l?g"};
  make_private_folder(work + "/scratch");
  make_private_folder(work + "/deep");
  start_ranks(1);
  checkpoint(1);
  tell(0, [](unsigned) {
    for (const char* path : {"deep/a.trace", "scratch/a", "log", "scratchy", "deep/log"}) put_file(path, "new");
  });
  EXPECT_HAS(restart(request(1)), "rolled back deep/log, scratchy to");
}

TEST_F(RollBack, FollowsMovedFolders) {
  put_file(work + "/log", "first\n");
  put_file(work + "/gone", "kept\n");
  start_ranks(1);
  const Tree before = checkpoint(1);
  for (const char* name : {"/second", "/third"}) {
    tell(0, append_a_line);
    tell(0, [](unsigned) { unlink("gone"); });
    checkpoint(2);
    for (std::string* path : {&work, &folder}) {
      const std::string moved = root + name + (path == &work ? "-work" : "-job");
      ASSERT_EQ(std::system(fmt::format("cp -a {0} {1} && rm -r {0}", *path, moved).c_str()), 0);
      *path = moved;
    }
    restart(request(2));
  }
  restart(request(1));
  EXPECT_TRUE(read_tree(work) == before);
}

TEST_F(RollBack, TakesOneRankBackAloneUnlessItSharesAFile) {
  start_ranks(2);
  checkpoint(1);
  const auto make_own_file = [](unsigned rank) { append_to(fmt::format("own{}", rank), "line\n"); };
  tell(0, make_own_file, 0);
  tell(1, make_own_file, 1);
  const Request alone{.folder = folder, .checkpoint = 1, .ranks = {1}, .ranks_here = {1}, .others_go_on = true};
  roll_back(alone);
  EXPECT_EQ(list_folder(work), std::vector<std::string>{"own0"});
  tell(0, append_a_line);
  tell(1, append_a_line);
  EXPECT_THROW(check_files(alone), SharedFile);
}

TEST_F(RollBack, LeavesAHostsOwnDisksToThatHost) {
  put_job_folder_on_another_file_system();
  start_ranks(2);
  checkpoint(1);
  for (const int rank : {0, 1})
    tell(
        rank, [](unsigned number) { put_file(fmt::format("own{}", number), ""); }, rank);
  remove_tree(folder + "/undo/disks");  // so that neither knows the other's disk for its own
  roll_back({.folder = folder, .checkpoint = 1, .ranks = {0, 1}, .ranks_here = {0}});
  EXPECT_EQ(list_folder(work), std::vector<std::string>{"own1"});
  roll_back({.folder = folder, .checkpoint = 1, .ranks = {0, 1}, .ranks_here = {1}, .leads = false});
  EXPECT_TRUE(list_folder(work).empty());
}

TEST_F(RollBack, TakesAllRanksNotesOnADiskThatHostsShare) {
  put_job_folder_on_another_file_system();
  put_file(work + "/log", "first\n");
  start_ranks(2);
  const Tree before = checkpoint(1);
  for (const int rank : {0, 1}) tell(rank, append_a_line);
  for (const int rank : {1, 0}) {
    roll_back({.folder = folder, .checkpoint = 1, .ranks = {0, 1}, .ranks_here = {rank}, .leads = rank == 0});
    EXPECT_TRUE(read_tree(work) == before);
  }
}

TEST_F(RollBack, LeavesADiskThatItsHostExportsToTheLeader) {
  put_job_folder_on_another_file_system();
  start_ranks(2);
  checkpoint(1);
  tell(1, append_a_line);
  ASSERT_EQ(symlink(work.c_str(), (folder + "/undo/disks/network.1").c_str()), 0);
  roll_back({.folder = folder, .checkpoint = 1, .ranks = {0, 1}, .ranks_here = {1}, .leads = false});
  EXPECT_FALSE(list_folder(work).empty());
  roll_back({.folder = folder, .checkpoint = 1, .ranks = {0, 1}, .ranks_here = {0}});
  EXPECT_TRUE(list_folder(work).empty());
}

TEST_F(RollBack, FollowsAFileToItsOtherNameOnceOneIsCopiedAway) {
  const Tree before = checkpoint_with_twins();
  tell(0, [](unsigned) {
    append_a_line(0);
    unlink("log");
    unlink("twin");
  });
  restart(request(1));
  EXPECT_TRUE(read_tree(work) == before);
}

TEST_F(RollBack, LinksACopyToTheNameThatStayed) {
  const Tree before = checkpoint_with_twins();
  tell(0, [](unsigned) {
    append_a_line(0);
    unlink("log");
    append_to("twin", "more\n");
  });
  restart(request(1));
  EXPECT_TRUE(read_tree(work) == before);
}

TEST_F(RollBack, RefusesToLeaveNewContentUnderALinkThatTheJobNeverNamed) {
  checkpoint_with_twins();
  tell(0, append_a_line);
  tell(0, [](unsigned) { unlink("log"); });
  EXPECT_HAS(refusal(request(1)), "a hard link of " + work + "/log cannot be rolled back");
  Request forced = request(1);
  forced.force = true;
  restart(forced);
  EXPECT_EQ(read_file(work + "/log"), "first\n");
}

TEST_F(RollBack, RefusesToCutWhatOthersHaveAppendedToASharedList) {
  const std::string log = work + "/log";
  put_file(log, "");
  start_ranks(1);
  checkpoint(1);
  tell(0, append_a_line);
  append_to(log, "another job's\n");
  EXPECT_HAS(refusal(request(1)), "19 bytes have been appended to it since, and Belay saw the job append at most 5");
  exclude = {"log"};
  restart(request(1));
  EXPECT_EQ(read_file(log), "line\nanother job's\n");
}

TEST_F(RollBack, FindsOthersLinesAmongManyOfItsOwn) {
  const auto append_lines = [](unsigned lines) {
    while (lines-- > 0) append_a_line(0);
  };
  put_file(work + "/log", "");
  start_ranks(1);
  checkpoint(1);
  tell(0, append_lines, 100);
  append_to(work + "/log", "!\n");
  tell(0, append_lines, 1000);
  EXPECT_HAS(refusal(request(1)), "others have appended to it too");
}

TEST_F(RollBack, RefusesAListThatItHoldsOpenOnlyIfOthersAppendWhileItRuns) {
  start_ranks(2);
  for (const int rank : {0, 1}) tell(rank, append_lines_to_held_log, 1);
  const Tree before = checkpoint(1);
  for (const int rank : {0, 1, 0, 1}) tell(rank, append_lines_to_held_log, 500);
  append_to(work + "/log", std::string(100'000, '-'));
  restart(request(1));
  EXPECT_TRUE(read_tree(work) == before);

  tell(0, append_lines_to_held_log, 1);
  checkpoint(2);
  append_to(work + "/log", "!\n");
  tell(0, append_lines_to_held_log, 1);
  EXPECT_HAS(refusal(request(2)), "others have appended to it too");
}

TEST_F(RollBack, TakesItsOwnListBackAfterARunThatWasForcedPastAnother) {
  const std::string log = work + "/log";
  put_file(log, "first\n");
  start_ranks(1);
  const Tree before = checkpoint(1);
  tell(0, append_a_line);
  put_file(log, std::string(1000, '-'));
  Request forced = request(1);
  forced.force = true;
  restart(forced);
  tell(0, append_a_line);
  put_file(log, "first\nline\n");
  restart(request(1));
  EXPECT_TRUE(read_tree(work) == before);
}

TEST(SyncBudget, AllowsABurstAndThenAHundredthOfTheTime) {
  SyncBudget budget;
  budget.on_sync(kSecond / 100);
  const auto syncs_between = [&](Time from, Time until) {
    int syncs = 0;
    for (Time now = from; now < until; now += kSecond / 1000) syncs += budget.spend(now);
    return syncs;
  };
  EXPECT_EQ(syncs_between(100 * kSecond, 101 * kSecond), 9);
  EXPECT_EQ(syncs_between(101 * kSecond, 201 * kSecond), 100);
}

TEST_F(RollBack, CoversAForkedChild) {
  start_ranks(1);
  const Tree before = checkpoint(1);
  tell(0, [](unsigned) {
    if (fork() != 0) return static_cast<void>(wait(nullptr));
    closefrom(3);
    append_a_line(0);
    _exit(0);
  });
  EXPECT_HAS(restart(request(1)), "rolled back log");
  EXPECT_TRUE(read_tree(work) == before);
}

TEST_F(RollBack, FollowsAMappingThatBecomesWritableOrGrows) {
  put_file(work + "/table", std::string(2 << 20, 'x'));
  start_ranks(1);
  const Tree before = checkpoint(1);
  tell(0, [](unsigned) {
    void* memory = mmap(nullptr, 4096, PROT_READ, MAP_SHARED, open("table", O_RDWR), 0);
    mprotect(memory, 4096, PROT_READ | PROT_WRITE);
    std::memset(memory, 'y', 4096);
    std::memset(mremap(memory, 4096, 1 << 20, MREMAP_MAYMOVE), 'z', 1 << 20);
  });
  EXPECT_HAS(restart(request(1)), "rolled back table");
  EXPECT_TRUE(read_tree(work) == before);
}

TEST_F(RollBack, KeepsTheApplicationsLocks) {
  put_file(work + "/locked", "content");
  start_ranks(1);
  tell(0, [](unsigned) { BELAY_ASSERT(lockf(open("locked", O_WRONLY), F_LOCK, 0) == 0); });
  checkpoint(1);
  EXPECT_NE(lockf(Fd::open(work + "/locked", O_WRONLY).get(), F_TEST, 0), 0);
}

TEST_F(RollBack, FindsEveryDamagedByteOfTheLog) {
  put_file(work + "/state", "old");
  start_ranks(1);
  checkpoint(1);
  tell(0, [](unsigned) { put_file("state", "new"); });
  const std::string log = folder + "/undo/" + list_folder(folder + "/undo").front() + "/log";
  const std::string whole = read_file(log);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] ^= 4;
    for (const std::string& damaged : {flipped, whole.substr(0, at)}) {
      put_file(log, damaged);
      EXPECT_HAS(refusal(request(1)), "is damaged") << at;
    }
  }
  put_file(log, whole + "the torn start of a record");
  restart(request(1));
  EXPECT_EQ(read_file(work + "/state"), "old");
}

TEST_F(RollBack, SyncsWhatWasWrittenUntilACheckpointCommits) {
  prepare(folder, {work});
  start_ranks(1);
  tell(0, [](unsigned) {
    const auto will_sync = [](unsigned id, const char* path) {
      return std::ranges::count(begin_interval("../job", 0, id).also_sync, absolute_path(path)) == 1;
    };
    mkdir("draft", 0700);
    put_file("draft/result", "42");
    std::rename("draft", "final");
    BELAY_ASSERT(will_sync(1, "final/result"));
    note_outcome(false);
    BELAY_ASSERT(will_sync(2, "final"));
    note_outcome(true);
    BELAY_ASSERT(!will_sync(3, "final/result"));
  });
}

TEST_F(RollBack, LosesNothingWhenPruningIsCutShort) {
  start_ranks(2);
  std::map<unsigned, Tree> files;
  for (unsigned id = 1; id <= 4; ++id) {
    files[id] = checkpoint(id);
    for (const int rank : {0, 1}) tell(rank, append_a_line);
  }
  arm("undo-prune", "full");
  EXPECT_THROW(prune(folder, {3, 4}), Failure);
  prune(folder, {2, 3, 4});
  arm("undo-prune", "kill");
  EXPECT_EXIT(prune(folder, {3, 4}), testing::KilledBySignal(SIGKILL), "");
  // As if that had been in the middle of an interval.
  for (const std::string& name : list_folder(folder + "/undo")) {
    if (name.ends_with(".2")) put_file(folder + "/undo/" + name + "/log", "torn");
  }
  for (const unsigned id : {3, 4}) {
    restart(request(id));
    EXPECT_TRUE(read_tree(work) == files[id]);
  }
  prune(folder, {3, 4});
  for (const std::string& name : list_folder(folder + "/undo")) EXPECT_FALSE(name.ends_with(".2"));
}

TEST_F(RollBack, PrunesWhatNoCheckpointNeeds) {
  start_ranks(2);
  for (unsigned id = 1; id <= 20; ++id) {
    checkpoint(id);
    tell(0, [](unsigned) { put_file("state", "step"); });
    prune(folder, {id - 1, id});
  }
  EXPECT_EQ(list_folder(folder + "/undo").size(), 2 + 2 * 2);
}

}  // namespace
}  // namespace belay::snapshot::rollback
