#include "runtime/daemon/host.h"

#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "base/program.h"
#include "control/codec.h"
#include "control/commands.h"
#include "runtime/daemon/preflight.h"
#include "runtime/daemon/rank_commands.h"
#include "runtime/launch/hosts/host_check.h"
#include "runtime/launch/system/cpus.h"
#include "store/folder.h"

namespace belay::runtime {

LocalHost::LocalHost(io::Loop& loop, int self, std::string name, std::string secret, Branch& branch,
                     const StageRecord& stage_record)
    : loop_(loop),
      self_(self),
      name_(std::move(name)),
      secret_(std::move(secret)),
      branch_(branch),
      stage_record_(stage_record),
      crew_(self, name_, *this),
      events_({.upload = [this](EventBatch batch) { branch_.upload(std::move(batch)); },
               .overfull =
                   [this](int rank) {
                     notify(notice::LogPressure{rank, rank});
                   }}),
      world_(loop, *this),
      exits_(loop, SIGCHLD,
             [this] {
               for (auto& entry : processes_) entry.second->reap();
             }),
      doorway_(loop, "belay-daemon-", [this](Fd socket, int pid) { admit(std::move(socket), pid); }),
      worker_(loop) {}

void LocalHost::obey(const Order& order) {
  const Round round = order.round;
  const Overloaded cases{
      [&](const task::Prepare& task) { prepare(round, task); },
      [&](const task::Check& check) {
        if (!check.folder.empty()) follow_folder(check.folder);
        offload(round,
                [check, self = self_](const task::Prepare& prepare) { return check_host(prepare, check, self); });
      },
      [&](const task::RollBack& task) {
        hold_folder();
        offload(round,
                [task, self = self_](const task::Prepare& prepare) { return roll_back_files(prepare, task, self); });
      },
      [&](const task::Start& task) { start(order, task); },
      [&](const task::Attach& attach) {
        world_.close();
        if (logging() && !ranks_.empty()) events_.open_board(attach.epoch, ranks_);
        crew_.obey(order);
      },
      [&](const task::Gather& gather) { ranks_.empty() ? answer(round, {}) : world_.gather(round, gather); },
      [&](const task::Save& save) {
        follow_folder(save.folder);
        crew_.obey(order);
      },
      [&](const task::Mirror& mirror) {
        if (!staging_ || !mirror.partners.contains(self_)) return answer(round, {});
        staging_->mirror(mirror.checkpoint, ranks_, mirror.partners.at(self_), answer_later(round));
      },
      [&](const task::Publish& publish) {
        if (!staging_) return answer(round, {});
        staging_->publish(publish.checkpoint, publish.rescue ? std::nullopt : std::optional(ranks_), prepare_.folder,
                          answer_later(round));
      },
      [&](const task::Query& task) { answer(round, query(task)); },
      [&](const task::Dismiss&) {
        signal_all(SIGKILL);
        record_stage(true);
      },
      [&](const auto&) { crew_.obey(order); },
  };
  std::visit(cases, order.task);
}

void LocalHost::prepare(Round round, const task::Prepare& prepare) {
  prepare_ = prepare;
  Answer prepared{.pids = {{self_, getpid()}}};
  if (prepare.many_hosts) prepared.fences[self_] = fence_.emplace().contact();
  if (!prepare.job.options.local_folder.empty()) staging_.emplace(loop_, prepare, secret_);
  if (staging_ && prepare.many_hosts) prepared.mirrors[self_] = staging_->address();
  record_stage(false);
  answer(round, std::move(prepared));
}

std::function<void(Answer)> LocalHost::answer_later(Round round) {
  return [this, round](Answer result) {
    if (!result.error.empty() && !result.damaged) result.error = fmt::format("on {}: {}", name_, result.error);
    answer(round, std::move(result));
  };
}

void LocalHost::offload(Round round, const std::function<Answer(const task::Prepare&)>& work) {
  // Only on one of many hosts would a slow file system be taken for a dead daemon.
  if (!prepare_.many_hosts) return answer_later(round)(work(prepare_));
  auto result = std::make_shared<Answer>();
  worker_.submit([result, work, prepare = prepare_] { *result = work(prepare); },
                 [result, then = answer_later(round)](const std::string& error) {
                   then(error.empty() ? *result : Answer{.error = error});
                 });
}

Answer LocalHost::query(const task::Query& query) {
  Answer result;
  if (query.topic == control::kLogTopic) {
    std::map<int, std::uint64_t> bytes;
    for (const int rank : ranks_) bytes[rank] = events_.log_bytes(rank);
    result.blobs.push_back(control::encode(bytes));
  } else if (!inspect(query, result)) {
    result.error = fmt::format("the job's Belay is too old to be asked for '{}'", query.topic);
  }
  return result;
}

void LocalHost::start(const Order& order, const task::Start& start) {
  hosts_ = number_hosts(start.placement);
  ranks_ = ranks_of(self_, start.placement);
  if (order.ranks.empty()) {
    segments_.clear();
    events_.restart(order.round, prepare_.many_hosts);
  }
  events_.adopt(start.events, ranks_);
  crew_.obey(order);
  commands_.clear();
}

void LocalHost::hold_folder() {
  if (!folder_hold_ && store::is_job_folder(prepare_.folder)) folder_hold_ = store::hold_folder(prepare_.folder);
}

void LocalHost::follow_folder(const std::string& folder) {
  if (folder == prepare_.folder) return;
  prepare_.moved.emplace_back(std::exchange(prepare_.folder, folder), folder);
  record_stage(false);
}

void LocalHost::record_stage(bool settled) const {
  if (staging_) stage_record_.write({staging_->stage(), prepare_.folder, settled});
}

int LocalHost::spawn(int rank, const task::Start& start) {
  if (commands_.empty()) {
    hold_folder();
    commands_ = rank_commands(prepare_, start, self_, doorway_.name());
  }
  RankProcess::Events events{
      .output =
          [this, rank](Stream stream, std::string bytes) {
            notify(notice::Output{rank, stream, std::move(bytes)});
          },
      .input_taken = [this](std::uint64_t offset) { notify(notice::InputTaken{offset}); },
      .leaving = [this, rank] { return crew_.leaving(rank); },
      .ended =
          [this, rank](const Death& death) {
            targets_[rank] = {rank};
            crew_.ended(rank, death);
          },
  };
  processes_.erase(rank);
  auto process = std::make_unique<RankProcess>(loop_, commands_.at(rank), start.input_offset, std::move(events));
  targets_[rank] = {rank, process->child()};
  process->throttle(throttled_);
  return processes_.emplace(rank, std::move(process)).first->second->child();
}

void LocalHost::tell(int rank, const control::ToRank& message) {
  processes_.at(rank)->send(message);
  if (const auto* outcome = std::get_if<control::Outcome>(&message); outcome && outcome->committed)
    events_.committed(rank);
}

void LocalHost::attach(int rank, const task::Attach& attach) {
  control::Attach message{.epoch = attach.epoch, .hosts = hosts_, .shared_memory = attach.shared_memory};
  message.crowded = ranks_.size() > launch::allowed_cpus().size();
  message.any_crowded = attach.any_crowded;
  message.program = prepare_.job.program_of(rank);
  message.debug_on = prepare_.job.options.debug_on;
  message.debuggable =
      prepare_.job.options.hold != Hold::kNone || prepare_.job.options.pmix_tools || message.debug_on != 0;
  message.folder = prepare_.folder;
  message.loader = loader_settings();
  if (logging()) {
    message.logging = events_.logging(rank, !attach.replaying.empty() && includes(attach.replaying, rank));
    message.logging.groups = prepare_.groups;
    message.logging.log_limit = prepare_.job.options.log_limit;
  }
  if (attach.mpi.empty()) return processes_.at(rank)->send(message);

  if (!world_.is_open()) {
    const std::vector<std::string> environment = clean_environment(prepare_.job);
    world_.open({.name = fmt::format("{}e{}", prepare_.name, attach.epoch),
                 .hosts = hosts_,
                 .host = hosts_.at(rank),
                 .library = pmi::find_library(attach.mpi, environment),
                 .environment = environment,
                 .helpers = install_prefix() + "/libexec/belay"},
                name_);
  }
  pmi::World::Seat seat = world_.seat(rank);
  message.backend = std::move(seat.backend);
  processes_.at(rank)->send(message, std::move(seat.pmi));
}

control::Save LocalHost::plan_image(int rank, const task::Save& save, CheckpointId base) {
  if (save.folder_mark != prepare_.folder_mark) {
    launch::check_folder(save.folder, save.folder_mark);
    prepare_.folder_mark = save.folder_mark;
  }
  hold_folder();
  control::Save message{
      .checkpoint = save.checkpoint, .objects = store::objects_path(save.folder), .stopping = save.stopping};
  message.image =
      staging_ ? staging_->prepare_image(save.checkpoint, rank) : store::image_path(save.folder, save.checkpoint, rank);
  if (base != kNoCheckpoint)
    message.base = staging_ ? staging_->find_image(base, rank) : store::image_path(save.folder, base, rank);
  message.transient = !save.anchor && !prepare_.many_hosts;
  if (prepare_.job.options.criu) message.checkpointer = criu_checkpointer();
  return message;
}

void LocalHost::input(const Input& input) {
  const auto found = processes_.find(prepare_.job.options.input_rank);
  if (found != processes_.end()) found->second->input(input);
}

void LocalHost::answer(Round round, Answer answer) {
  events_.flush();
  branch_.answer(round, std::move(answer));
}

void LocalHost::notify(News news) {
  events_.flush();
  branch_.notify(std::move(news));
  throttle();
}

void LocalHost::throttle() {
  if (std::exchange(throttled_, branch_.congested()) == branch_.congested()) return;
  for (auto& entry : processes_) entry.second->throttle(throttled_);
}

void LocalHost::signal_all(int number) {
  for (auto& entry : processes_) entry.second->signal(number);
}

}  // namespace belay::runtime
