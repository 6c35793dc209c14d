// What the agent does on each message from the daemon. control/rank_messages.h has the order in which they come.
#include "base/error.h"
#include "base/futex.h"
#include "base/path.h"
#include "mpi/core/engine.h"
#include "rank/agent.h"
#include "rank/host_memory.h"
#include "rank/loader_paths.h"
#include "snapshot/identity.h"
#include "snapshot/rollback/rollback.h"

namespace belay::rank {
namespace {

constexpr snapshot::Range kGuestMemory{guest::kArenaBegin, guest::kArenaEnd};

}  // namespace

template <class Action>
void Agent::with_gate(Action&& action) {
  if (state_ != State::running) return action();
  mpi::gate.close();
  action();
  mpi::engine.doorbell->ring();
  mpi::gate.open();
}

std::uint64_t Agent::event_position() { return recovery_ ? endpoint_->events()->position() : 0; }

void Agent::learn_layout(const control::Attach& attach) {
  mpi::Process& process = mpi::process;
  hosts_.resize(attach.hosts.size());
  std::ranges::copy(attach.hosts, hosts_.begin());  // in place, since a waiting thread may hold a view of it
  process.hosts = hosts_;
  process.crowded = attach.crowded;
  if (endpoint_) return;
  first_hosts_ = attach.hosts;
  process.first_hosts = first_hosts_;
  process.first_crowded = attach.any_crowded;
  process.rank = rank_;
  process.size = static_cast<int>(hosts_.size());
  process.program = attach.program;
  mpi::engine.endpoint = &endpoint_.emplace(rank_, process.size);
  mpi::engine.doorbell = &own_doorbell_;
  if (!attach.logging.groups.empty()) recovery_.emplace(daemon_, *endpoint_, attach.logging);
}

void Agent::obey(const control::Attach& attach) {
  try {
    learn_layout(attach);
    watch_for(attach);
    if (just_restored_) {
      snapshot::rollback::resume_after_restore(attach.folder, rank_);
      regions_.restore();
      renew_loader_paths(attach.loader);
    }
    if (first_neighbour_) claim_host_memory(daemon_, attach.epoch, *first_neighbour_, kGuestMemory);
    first_neighbour_ = neighbours(hosts_, rank_).front();
    if (recovery_) recovery_->attach(attach.logging, just_restored_);
    just_restored_ = false;
    transports_.emplace(attach, std::move(descriptor_), rank_, daemon_);
  } catch (const Failure& failure) {
    return daemon_.send(control::Attached{.error = failure.what()});
  }
  if (transports_->doorbell()) mpi::engine.doorbell = transports_->doorbell();
  endpoint_->attach({attach.epoch + 1, hosts_, transports_->near(), transports_->backend()});
  state_ = State::attached;
  daemon_.send(control::Attached{.library = backend_name()});
}

void Agent::obey(const control::Resume& /*resume*/) {
  if (state_ == State::running || state_ == State::detached) return;
  if (state_ == State::draining) daemon_.send(control::Quiet{"the checkpoint was called off"});
  if (std::exchange(leaving_unannounced_, false)) daemon_.send(control::Finalizing{});
  state_ = State::running;
  endpoint_->resume();
  mpi::engine.doorbell->ring();
  mpi::gate.open();
  pause_.reset();
  // Under local recovery there must first be an anchor to go back to.
  if (!recovery_ || restarts_ != 0) admit_application();
}

void Agent::admit_application() {
  if (admitted_.exchange(1) == 0) futex_wake(admitted_);
}

void Agent::obey(const control::Quiesce& quiesce) {
  if (state_ == State::draining) daemon_.send(control::Quiet{"the checkpoint was called off"});
  if (quiesce.recovering && backend()) {
    backend_loss_reported_ = true;
    backend()->guest().revoke();
  }
  if (state_ == State::running) mpi::gate.close();
  if (state_ == State::detached) return daemon_.send(control::Quiet{});
  state_ = State::draining;
  if (quiesce.recovering && recovery_ && may_share_host_memory(kGuestMemory)) {
    recovery_->note_unrepeatable(neighbours(hosts_, rank_), "it may share memory in /dev/shm with other ranks");
  }
  using channel::Drain;
  endpoint_->quiesce(quiesce.recovering ? Drain::recovery : quiesce.whole_job ? Drain::job : Drain::group);
  if (quiesce.recovering || pause_) return;
  try {
    const std::vector<int> guest_threads = guest::Freeze().threads();
    const std::lock_guard no_message_half_sent(daemon_.sending());
    pause_.emplace(std::vector{kGuestMemory}, guest_threads);
  } catch (const Failure& failure) {
    state_ = State::quiet;
    daemon_.send(control::Quiet{failure.what()});
  }
}

snapshot::SaveOptions Agent::options_for(const control::Save& save) {
  snapshot::SaveOptions options{.image = save.image,
                                .base = save.base,
                                .objects = save.objects,
                                .checkpoint = save.checkpoint,
                                .in_place = save.stopping,
                                .durable = !save.transient,
                                .checkpointer = save.checkpointer};
  if (transports_) {
    options.ranks_on_host = transports_->ranks_on_host();
    transports_->exclude(options.excluded_memory);
  }
  if (recovery_) recovery_->exclude(options.excluded_memory);
  for (const channel::Extent blank : endpoint_->note_saving()) {
    const auto begin = reinterpret_cast<std::uintptr_t>(blank.data());
    options.blank_memory.push_back({begin, begin + blank.size()});
  }
  return options;
}

void Agent::obey(const control::Save& save) {
  if (transports_) state_ = State::saved;
  writer_.reset();
  snapshot::SaveOptions options = options_for(save);
  interval_synced_ = options.durable;
  control::Saved reply{.together = regions_.together(), .events = event_position()};
  std::optional<snapshot::Restored> restored;
  try {
    regions_.save(options.excluded_memory);
    const std::string folder = parent_path(save.objects);
    const snapshot::rollback::Interval interval = snapshot::rollback::begin_interval(folder, rank_, save.checkpoint);
    interval_begun_ = true;
    options.also_sync = interval.also_sync;
    const guest::Freeze freeze;
    options.excluded_descriptors = freeze.descriptors();
    options.excluded_descriptors.insert(options.excluded_descriptors.end(), {daemon_.fd(), interval.descriptor});
    snapshot::Saved saved = snapshot::save(*pause_, options);
    if (auto* writer = std::get_if<snapshot::Writer>(&saved)) {
      // Which ranks those are is not known here, so all that need any join the host's first.
      if (writer->needs_neighbours()) reply.together.push_back({rank_, *first_neighbour_});
      writer_.emplace(std::move(*writer));
    } else {
      restored = std::get<snapshot::Restored>(saved);
    }
  } catch (const std::exception& failure) {
    reply.error = failure.what();
  }
  if (restored) return come_back(restored->handoff);
  regions_.drop_saved();
  daemon_.send(reply);
}

void Agent::come_back(const std::string& socket_name) {
  pid_ = 0;  // In a container the new process often has the old one's id, but never its transports.
  if (backend()) backend()->guest().forget();
  drop_transports();
  pid_ = snapshot::real_pid();
  ++checkpoints_;
  ++restarts_;
  just_restored_ = true;
  interval_begun_ = false;
  leaving_unannounced_ = leaving_;
  endpoint_->note_restored();
  daemon_.reconnect(socket_name);
  daemon_.send(hello());
}

void Agent::obey(const control::Outcome& outcome) {
  if (writer_) {
    writer_.reset();
    daemon_.send(control::Written{"the checkpoint was called off"});
  }
  if (std::exchange(interval_begun_, false)) snapshot::rollback::note_outcome(outcome.committed && interval_synced_);
  if (!outcome.committed) return;
  ++checkpoints_;
  if (recovery_) {
    with_gate([&] {
      endpoint_->note_committed();
      if (outcome.whole_job) endpoint_->note_anchor();
    });
  }
  admit_application();
}

void Agent::obey(const control::Detach& /*detach*/) {
  if (state_ == State::running) obey(control::Quiesce{.recovering = true});
  drop_transports();
  daemon_.send(control::Detached{});
}

void Agent::drop_transports() {
  state_ = State::detached;
  if (endpoint_) {
    endpoint_->detach();
    mpi::engine.doorbell = &own_doorbell_;
  }
  // A thread may be asleep on the old bell, which nobody will ring again. In a restored process it is no more.
  if (transports_ && transports_->doorbell() && is_rank()) transports_->doorbell()->ring();
  transports_.reset();
  backend_loss_reported_ = false;
}

void Agent::obey(const control::Finalized& /*finalized*/) {
  all_have_left_ = true;
  mpi::engine.doorbell->ring();
}

void Agent::obey(const control::RelieveLog& /*relieve*/) {
  with_gate([&] { endpoint_->relieve_log(); });
}

}  // namespace belay::rank
