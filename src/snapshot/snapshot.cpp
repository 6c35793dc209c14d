#include "snapshot/snapshot.h"

#include <fcntl.h>

#include <optional>

#include "base/error.h"
#include "snapshot/descriptors/descriptors.h"
#include "snapshot/external.h"
#include "snapshot/handoff.h"
#include "snapshot/interpose/clocks.h"
#include "snapshot/interpose/ids.h"
#include "snapshot/interpose/mutexes.h"
#include "snapshot/interpose/next.h"
#include "snapshot/interpose/proc_paths.h"
#include "snapshot/libraries.h"
#include "snapshot/process.h"
#include "snapshot/sharing.h"
#include "snapshot/signals.h"
#include "snapshot/threads.h"
#include "snapshot/writer.h"
#include "store/image/image.h"

namespace belay::snapshot {
namespace {

// All that a clone does not freeze and the restorer does not know.
struct Record {
  explicit Record(const SaveOptions& options) : agent(note_agent()), descriptors(options.excluded_descriptors) {
    arch::syscall(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &agent_mask, sizeof agent_mask);
  }

  Thread& agent;
  SignalSet agent_mask = 0;
  SavedProcess process;
  SavedDescriptors descriptors;
  SavedSignals signals;
  SavedClocks clocks;
  std::vector<Mapping> shared_mappings;
  Handoff handoff;
};
constinit Record* current_record = nullptr;

[[noreturn]] void abandon_restore(const Handoff& handoff, const std::exception& failure) {
  const std::string line = fmt::format("{}\n", failure.what());
  arch::syscall(SYS_write, handoff.report_fd, line.data(), line.size());
  arch::syscall(SYS_exit_group, store::image::kStatusRefused);
  __builtin_unreachable();
}

void restore_files(Record& record) {
  Handoff& handoff = record.handoff;
  SavedProcess::raise_descriptor_limit();
  Reopening reopening({handoff.moves, handoff.move_count}, record.descriptors.floor());
  Fd high_report = reopening.lift(system_call(SYS_dup, handoff.report_fd), "a spare descriptor");
  arch::syscall(SYS_close, std::exchange(handoff.report_fd, high_report.release()));
  record.descriptors.reopen(reopening);
  for (const Mapping& mapping : record.shared_mappings) restore_shared_mapping(mapping, reopening);
  reopening.close_backings();
  record.process.restore(reopening);
  record.descriptors.settle();
}

// On the restorer's stack, with the agent's thread-local data.
[[noreturn, gnu::noinline]] void restore_process(Record& record) {
  heap::divert(nullptr);
  try {
    renew_process_id();
    restore_files(record);
    renew_library_ids();
    record.signals.restore_actions();
    record.clocks.restore();
    revive_threads(record.handoff.vdso);
  } catch (const std::exception& failure) {
    abandon_restore(record.handoff, failure);
  }
}

// The restorer jumps here, with all signals blocked.
[[noreturn]] void enter_image(const Handoff* handoff) {
  current_record->handoff = *handoff;
  arch::set_thread_pointer(current_record->agent.thread_pointer);
  restore_process(*current_record);
}

// On the agent thread again.
Restored finish_restore(const Record& record) {
  const Handoff& handoff = record.handoff;
  Restored restored{handoff.text};
  await_revived_threads();
  for (const Range& range : {handoff.restorer_program, handoff.restorer_heap}) {
    arch::syscall(SYS_munmap, range.begin, range.size());
  }
  try {
    record.signals.restore_timers_and_pending();
  } catch (const std::exception& failure) {
    abandon_restore(handoff, failure);
  }
  arch::syscall(SYS_close, handoff.report_fd);
  set_signal_mask(record.agent_mask);
  return restored;
}

}  // namespace

void set_up() {
  look_up_next_functions();
  note_identity();
  note_program();
  prepare_robust_mutexes();
  install_parking_handler();
}

Saved save(Pause& pause, const SaveOptions& options) {
  find_library_ids();
  if (!options.checkpointer.empty()) return save_externally(options);
  const auto record = std::make_unique<Record>(options);
  current_record = record.get();
  auto writer = std::make_unique<Writer::State>();
  const std::vector<Range> views = record->descriptors.views();
  heap::trim();

  // The heap must not change its mappings between the survey and the clone, so after a change the survey is repeated.
  std::span<Area> areas;
  const auto survey = [&] {
    const SurveyOptions wanted{options.excluded_memory, pause.foreign(), options.blank_memory,
                               record->descriptors.written_files()};
    areas = *new std::vector<Area>(survey_memory(wanted, writer->scratch));
  };
  writer->in_scratch(survey);
  record->shared_mappings = shared_mappings(areas, views);
  if (!record->shared_mappings.empty() || !record->descriptors.unlinked_files().empty()) {
    refuse_nameless_sharing(record->shared_mappings, record->descriptors.unlinked_files());
    writer->shares_a_mapped_file = shares_a_mapped_file(record->shared_mappings);
    writer->in_scratch(survey);
  }

  const WriterJob job{options, areas, record->descriptors.written_files(),
                      !record->descriptors.are_all_standard_streams(), reinterpret_cast<std::uintptr_t>(enter_image)};
  if (!arch::call_with_context(record->agent.context, [&] { start_writer(*writer, job); })) {
    return Writer(std::move(writer));
  }
  forget_writer(*writer);
  return finish_restore(*record);
}

}  // namespace belay::snapshot
