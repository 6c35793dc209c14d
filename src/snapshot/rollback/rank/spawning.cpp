// The interposers that start programs. During an interval, one that would not go through the other interposers is
// started by way of belay-follow: a static one, or any whose environment has lost this library.
//
// They may run in a child of vfork(), so whatever they take from the heap is given back before the exec.
#include <alloca.h>
#include <paths.h>
#include <spawn.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <span>

#include "control/rank_messages.h"
#include "snapshot/rollback/rank/ancestors.h"
#include "snapshot/rollback/rank/hidden.h"
#include "snapshot/rollback/rank/tracker.h"
#include "snapshot/rollback/undo/programs.h"

namespace belay::snapshot::rollback {
namespace {

using Words = char* const*;

std::size_t count_of(Words words) {
  std::size_t count = 0;
  while (words != nullptr && words[count] != nullptr) ++count;
  return count;
}

std::string_view value_in(Words environment, std::string_view name) {
  for (const std::string_view entry : std::span(environment, count_of(environment))) {
    if (entry.starts_with(name) && entry.substr(name.size()).starts_with('=')) return entry.substr(name.size() + 1);
  }
  return {};
}

// The item of such a list that has `part` in it.
std::string item_with(std::string_view list, std::string_view separators, std::string_view part) {
  const std::size_t at = list.find(part);
  if (at == list.npos) return {};
  const std::size_t begin = list.find_last_of(separators, at) + 1;
  return std::string(list.substr(begin, list.find_first_of(separators, at) - begin));
}

// The program may have kept an environment that names a Belay which has since been removed. A library that is preloaded
// by its bare name is found through LD_AUDIT.
bool keeps_interposers(Words environment) {
  std::string library = item_with(value_in(environment, "LD_PRELOAD"), ": ", "libbelay.so");
  if (!library.empty() && !library.starts_with('/'))
    library = item_with(value_in(environment, "LD_AUDIT"), ":", "libbelay");
  return status_of(library) && !value_in(environment, control::kRankVariable).empty();
}

enum class Search : bool { kNo, kInPath };

// As execvp() would find it.
std::string find_program(const char* name, Search search) {
  if (search == Search::kNo || std::strchr(name, '/') != nullptr) return name;
  const char* folders = std::getenv("PATH");
  for (std::string_view rest = folders != nullptr ? folders : "/bin:/usr/bin";;) {
    const std::string_view folder = rest.substr(0, rest.find(':'));
    std::string path = join(folder.empty() ? "." : folder, name);
    if (arch::syscall(SYS_faccessat, AT_FDCWD, path.c_str(), X_OK) == 0 && !is_folder(path)) return path;
    if (folder.size() == rest.size()) return {};
    rest.remove_prefix(folder.size() + 1);
  }
}

// The words that precede a program's own.
struct Detour {
  char follower[PATH_MAX];
  char interval[PATH_MAX];
  char program[PATH_MAX];

  // False if the program needs none.
  bool plan(const char* name, Search search, Words environment) noexcept try {
    if (!may_be_noting() || name == nullptr) return false;
    const std::string path = find_program(name, search);
    const ProgramKind kind = program_kind(path);
    // execvp() gives a script with no "#!" to the shell.
    const bool is_dynamic = kind == ProgramKind::kDynamic || (kind == ProgramKind::kNone && search == Search::kInPath);
    if (is_dynamic ? path.empty() || keeps_interposers(environment) : kind == ProgramKind::kNone) return false;
    const std::optional<std::string> folder = find_interval(/*may_be_own=*/true);
    if (!folder) return false;
    const Context context = Context::of_job(parent_path(parent_path(*folder)));
    if (context.settings.follower.empty() || context.excludes(canonical_name(AT_FDCWD, path.c_str()))) return false;
    follower[context.settings.follower.copy(follower, PATH_MAX - 1)] = '\0';
    interval[folder->copy(interval, PATH_MAX - 1)] = '\0';
    program[path.copy(program, PATH_MAX - 1)] = '\0';
    return true;
  } catch (const Failure&) {
    return false;  // the job's folder has been removed
  }
};

// `start` takes a program and its words.
int start_program(const char* name, Search search, Words words, Words environment,
                  Borrowed<int, const char*, Words> start) {
  Detour detour;
  if (!detour.plan(name, search, environment)) return start(name, words);
  const std::size_t count = count_of(words);
  auto** const all = static_cast<char**>(alloca((count + 4) * sizeof(char*)));
  *std::copy_n(words, count, std::ranges::copy(std::array{detour.follower, detour.interval, detour.program}, all).out) =
      nullptr;
  return start(detour.follower, all);
}

// For execl() and its kin. `start` takes the words; `rest` is then at what follows them.
int with_listed_words(const char* first, va_list rest, Borrowed<int, Words> start) {
  va_list ahead;
  va_copy(ahead, rest);
  std::size_t count = 0;
  for (const char* word = first; word != nullptr; word = va_arg(ahead, const char*)) ++count;
  va_end(ahead);
  auto** const words = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  words[0] = const_cast<char*>(first);
  for (std::size_t i = 1; i <= count; ++i) words[i] = va_arg(rest, char*);
  return start(words);
}

// The line for system() or popen() to run in place of `command`, from malloc; null if that will do.
char* followed_command(const char* command) noexcept {
  Detour detour;
  if (command == nullptr || !detour.plan(_PATH_BSHELL, Search::kNo, environ)) return nullptr;
  std::string line = "exec";
  for (const std::string_view word :
       std::array<const char*, 6>{detour.follower, detour.interval, detour.program, "sh", "-c", command}) {
    line += " '";
    for (const char& letter : word) line += letter == '\'' ? "'\\''" : std::string_view(&letter, 1);
    line += '\'';
  }
  return strdup(line.c_str());
}

template <class Run>
auto run_command(const char* command, Run run) {
  char* const followed = followed_command(command);
  const auto result = run(followed != nullptr ? followed : command);
  std::free(followed);
  return result;
}

// posix_spawn() opens files inside libc, and its list of them cannot be read. This is a copy, for use under guarded().
struct SpawnActions {
  std::string directory = ".";
  std::vector<std::pair<std::string, int>> opened;

  std::string resolve(const char* path) const { return *path == '/' ? path : join(directory, path); }
};

std::map<const posix_spawn_file_actions_t*, SpawnActions>& spawn_actions() {
  static auto* all = new std::map<const posix_spawn_file_actions_t*, SpawnActions>;
  return *all;
}

void change_spawn_actions(Borrowed<void> change) {
  guarded([](Recorder&) {}, [&] { return change(), 0L; });
}

using Spawn = decltype(&posix_spawn);

int spawn_program(Spawn spawn, Search search, pid_t* pid, const char* name, const posix_spawn_file_actions_t* actions,
                  const posix_spawnattr_t* attributes, Words words, Words environment) {
  char moved[PATH_MAX] = "";  // the program, if its path starts in another directory
  const auto note = [&](Recorder& recorder) {
    const auto known = spawn_actions().find(actions);
    if (known == spawn_actions().end()) return;
    for (const auto& [path, flags] : known->second.opened) {
      note_effect(recorder, effect_of(Call::of(SYS_open, path.c_str(), flags), {}), {});
    }
    if (known->second.directory == "." || (search == Search::kInPath && std::strchr(name, '/') == nullptr)) return;
    moved[canonical_name(AT_FDCWD, known->second.resolve(name).c_str()).copy(moved, PATH_MAX - 1)] = '\0';
  };
  if (actions != nullptr && !note_first(note)) return errno;
  return start_program(*moved != '\0' ? moved : name, search, words, environment, [&](const char* program, Words all) {
    return spawn(pid, program == moved ? name : program, actions, attributes, all, environment);
  });
}

}  // namespace

BELAY_EXPORT int execve(const char* path, Words words, Words environment) noexcept {
  return start_program(path, Search::kNo, words, environment,
                       [&](const char* program, Words all) { return BELAY_HIDDEN(execve)(program, all, environment); });
}

BELAY_EXPORT int execvpe(const char* name, Words words, Words environment) noexcept {
  return start_program(name, Search::kInPath, words, environment, [&](const char* program, Words all) {
    return BELAY_HIDDEN(execvpe)(program, all, environment);
  });
}

BELAY_EXPORT int fexecve(int fd, Words words, Words environment) noexcept {
  char path[PATH_MAX];
  path[name_of(fd).copy(path, PATH_MAX - 1)] = '\0';
  return start_program(path, Search::kNo, words, environment, [&](const char* program, Words all) {
    return program == path ? BELAY_HIDDEN(fexecve)(fd, all, environment)
                           : BELAY_HIDDEN(execve)(program, all, environment);
  });
}

BELAY_EXPORT int execv(const char* path, Words words) noexcept { return execve(path, words, environ); }
BELAY_EXPORT int execvp(const char* name, Words words) noexcept { return execvpe(name, words, environ); }

#define BELAY_LISTED_EXEC(name, call)                                                     \
  BELAY_EXPORT int name(const char* program, const char* first, ...) noexcept {           \
    va_list rest;                                                                         \
    va_start(rest, first);                                                                \
    const int result = with_listed_words(first, rest, [&](Words words) { return call; }); \
    va_end(rest);                                                                         \
    return result;                                                                        \
  }

BELAY_LISTED_EXEC(execl, execv(program, words))
BELAY_LISTED_EXEC(execlp, execvp(program, words))
BELAY_LISTED_EXEC(execle, execve(program, words, va_arg(rest, Words)))

BELAY_EXPORT int system(const char* command) {
  return run_command(command, [](const char* line) { return BELAY_HIDDEN(system)(line); });
}

BELAY_EXPORT FILE* popen(const char* command, const char* mode) {
  return run_command(command, [&](const char* line) { return BELAY_HIDDEN(popen)(line, mode); });
}

BELAY_EXPORT int posix_spawn(pid_t* pid, const char* path, const posix_spawn_file_actions_t* actions,
                             const posix_spawnattr_t* attributes, Words words, Words environment) {
  return spawn_program(BELAY_HIDDEN(posix_spawn), Search::kNo, pid, path, actions, attributes, words, environment);
}

BELAY_EXPORT int posix_spawnp(pid_t* pid, const char* name, const posix_spawn_file_actions_t* actions,
                              const posix_spawnattr_t* attributes, Words words, Words environment) {
  return spawn_program(BELAY_HIDDEN(posix_spawnp), Search::kInPath, pid, name, actions, attributes, words, environment);
}

BELAY_EXPORT int posix_spawn_file_actions_addopen(posix_spawn_file_actions_t* actions, int fd, const char* path,
                                                  int flags, mode_t mode) noexcept {
  change_spawn_actions([&] {
    SpawnActions& known = spawn_actions()[actions];
    known.opened.emplace_back(known.resolve(path), flags);
  });
  return BELAY_HIDDEN(posix_spawn_file_actions_addopen)(actions, fd, path, flags, mode);
}

BELAY_EXPORT int posix_spawn_file_actions_addchdir_np(posix_spawn_file_actions_t* actions, const char* path) noexcept {
  change_spawn_actions([&] {
    SpawnActions& known = spawn_actions()[actions];
    known.directory = known.resolve(path);
  });
  return BELAY_HIDDEN(posix_spawn_file_actions_addchdir_np)(actions, path);
}

BELAY_EXPORT int posix_spawn_file_actions_destroy(posix_spawn_file_actions_t* actions) noexcept {
  change_spawn_actions([&] { spawn_actions().erase(actions); });
  return BELAY_HIDDEN(posix_spawn_file_actions_destroy)(actions);
}

}  // namespace belay::snapshot::rollback
