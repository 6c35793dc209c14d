// A preloaded library that saves any program, without MPI or the runtime. Requests and answers are the targets of the
// links SNAPSHOT_FOLDER/request and SNAPSHOT_FOLDER/answer, which take no descriptor away from the program:
//
//   save NAME BASE|- clone|in-place|stop|criu "saved BYTES" or "refused WHY"; `stop` does not let the threads go on
//   pause COUNT                              "paused", after parking and releasing the threads that often
//
// A restored process answers "restored HANDOFF".
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/error.h"
#include "snapshot/proc/proc.h"
#include "snapshot/snapshot.h"

namespace belay::snapshot {
namespace {

void answer(const std::string& folder, const std::string& text) {
  if (symlink(text.c_str(), (folder + "/answer").c_str()) != 0) std::abort();
}

std::string obey_save(const std::string& folder, Scanner request) {
  SaveOptions options{.image = fmt::format("{}/{}", folder, request.word()), .objects = folder + "/objects"};
  if (const std::string_view base = request.word(); base != "-") options.base = fmt::format("{}/{}", folder, base);
  const std::string_view mode = request.word();
  options.in_place = mode == "in-place";
  if (mode == "criu") options.checkpointer = folder + "/belay-criu";
  auto pause = std::make_unique<Pause>(std::vector<Range>{}, std::vector<int>{}, std::chrono::seconds(60));
  Saved saved = save(*pause, options);
  if (const auto* restored = std::get_if<Restored>(&saved)) {
    answer(folder, "restored " + restored->handoff);  // before the threads go on, since they may end the process
    return "";
  }
  if (mode != "stop") pause.reset();
  std::string text = fmt::format("saved {}", std::get<Writer>(saved).result());
  if (mode != "stop") return text;
  answer(folder, text);
  for (;;) ::pause();
}

std::string obey(const std::string& folder, Scanner request) try {
  if (request.word() == "save") return obey_save(folder, request);
  for (auto count = request.number(); count > 0; --count) const Pause pause({});
  return "paused";
} catch (const Failure& failure) {
  return fmt::format("refused {}", failure.what());
}

pthread_barrier_t ready;

void* agent(void* name) {
  pthread_barrier_wait(&ready);
  const std::string folder = static_cast<const char*>(name);
  const std::string path = folder + "/request";
  for (;; usleep(2000)) {
    if (faccessat(AT_FDCWD, path.c_str(), F_OK, AT_SYMLINK_NOFOLLOW) != 0) continue;
    const std::string request = read_link(path);
    unlink(path.c_str());
    if (const std::string text = obey(folder, Scanner(request)); !text.empty()) answer(folder, text);
  }
}

[[gnu::constructor]] void start_agent() {
  char* folder = getenv("SNAPSHOT_FOLDER");
  if (!folder) return;
  unsetenv("SNAPSHOT_FOLDER");  // the program's children are not saved
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_barrier_init(&ready, nullptr, 2);
  pthread_t thread;
  pthread_create(&thread, nullptr, agent, folder);
  set_up();
  pthread_barrier_wait(&ready);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace
}  // namespace belay::snapshot
