#include "snapshot/rollback/rank/loaded_code.h"

#include <sys/mman.h>

#include <atomic>

#include "base/export.h"
#include "snapshot/proc/proc.h"
#include "snapshot/rollback/rank/tracker.h"
#include "snapshot/rollback/undo/calls.h"
#include "snapshot/rollback/undo/programs.h"

namespace belay::snapshot::rollback {
namespace {

// glibc's calls are behind the interposers, Belay's are its own, and a sanitizer's are for its reports.
constexpr std::string_view kHarmlessLibraries[] = {
    "libc.so",  "libc-2.",    "ld-linux",   "ld-2.",      "libpthread",  "librt.so",   "librt-2.",
    "libbelay", "libasan.so", "liblsan.so", "libtsan.so", "libubsan.so", "libclang_rt"};

struct Survey {
  std::set<std::pair<std::string, std::uint64_t>> read;  // by the path and the offset
  std::set<std::string> with_own_calls;
};

// Replaced as a whole, so that the child of a fork may use it whatever other threads were doing.
constinit std::atomic<const Survey*> the_survey = nullptr;

bool is_foreign_code(const Mapping& mapping) {
  if ((mapping.protection & PROT_EXEC) == 0 || mapping.shared || !mapping.path.starts_with('/')) return false;
  const std::string_view name = std::string_view(mapping.path).substr(mapping.path.rfind('/') + 1);
  return !mapping.range.contains(reinterpret_cast<std::uintptr_t>(&is_foreign_code)) &&
         std::ranges::none_of(kHarmlessLibraries, [&](std::string_view start) { return name.starts_with(start); });
}

const Survey& renew_survey() {
  auto survey = the_survey != nullptr ? std::make_unique<Survey>(*the_survey) : std::make_unique<Survey>();
  // A process that has made itself undumpable may not open it.
  const std::optional<File> memory = File::try_open(own_proc("mem"), O_RDONLY);
  for (const Mapping& mapping : parse_mappings(read_text(own_proc("maps")))) {
    if (memory && is_foreign_code(mapping) && survey->read.emplace(mapping.path, mapping.offset).second &&
        changes_files_itself(*memory, {mapping.range.begin, mapping.range.end})) {
      survey->with_own_calls.insert(mapping.path);
    }
  }
  delete the_survey.exchange(survey.release());
  return *the_survey;
}

}  // namespace

void note_loaded_code(Recorder& recorder) {
  for (const std::string& path : renew_survey().with_own_calls) {
    if (recorder.context().excludes(path)) continue;
    prepare_for_unseen_writes(recorder, {});
    recorder.begin_blind_spell(path + " makes system calls itself", path);
  }
}

// The start-up code of every library calls this, if it exists, before the library's constructors. It is meant for
// gprof. To interpose dlopen() instead would change where libraries are looked for, which depends on who calls it.
BELAY_EXPORT void __gmon_start__() {
  if (is_noting()) note_first([](Recorder& recorder) { note_loaded_code(recorder); });
}

}  // namespace belay::snapshot::rollback
