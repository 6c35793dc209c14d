#include <sys/mman.h>

#include <csignal>
#include <cstring>

#include "runtime/test/simulation.h"

namespace belay::runtime::simulation {

using RankState = ModelRank::State;

ModelHost::ModelHost(World& world, int self, const launch::Tree& subtree, int linked_to)
    : parent(linked_to),
      links(world, self),
      branch(self, subtree, links,
             {.up = [this](const Up& message) { send_up(message); },
              .obey = [this](const Order& order) { obey(order); },
              .stable = [this](const Stable& stable) { events.on_stable(stable); }}),
      events({.upload = [this](EventBatch batch) { branch.upload(std::move(batch)); }}),
      world_(world),
      self_(self),
      crew_(self, "host" + std::to_string(self), *this) {}

void ModelHost::send_up(const Up& message) {
  if (parent == World::kUnlinked) return;
  world_.transmit(up, [this, sent_over = link, message] {
    if (link != sent_over) return;
    if (parent == launch::kCoordinator) {
      ++world_.messages_to_root;
      world_.root->from_child(self_, message);
      if (!world_.scenario.steady && world_.chance(0.05)) world_.root->send_receipts();
    } else if (world_.hosts[parent]->alive) {
      world_.hosts[parent]->branch.from_child(self_, message);
    }
  });
}

void ModelHost::obey(const Order& order) {
  world_.check(order.round > std::exchange(last_order_, order.round), "an order came twice or out of turn");
  const auto later = [&](const Answer& result) {
    world_.at(world_.now() + world_.delay(500),
              [this, round = order.round, result] { alive ? answer(round, result) : void(); });
  };
  if (const auto* start = std::get_if<task::Start>(&order.task)) {
    own_ = ranks_of(self_, start->placement);
    if (order.ranks.empty()) events.restart(order.round, true);
    events.adopt(start->events, own_);
  } else if (const auto* attach = std::get_if<task::Attach>(&order.task)) {
    if (!world_.state.groups.empty() && !own_.empty()) events.open_board(attach->epoch, own_);
  } else if (const auto* publish = std::get_if<task::Publish>(&order.task)) {
    Answer published;
    for (const auto& entry : world_.images[publish->checkpoint]) {
      if (publish->rescue || ranks.contains(entry.first)) published.bytes[entry.first] = 0;
    }
    return later(published);
  } else if (std::holds_alternative<task::Prepare>(order.task)) {
    return answer(order.round, {.mirrors = {{self_, {}}}});
  } else if (std::holds_alternative<task::Check>(order.task) || std::holds_alternative<task::RollBack>(order.task)) {
    return later({});
  }
  crew_.obey(order);
}

void ModelHost::answer(Round round, Answer answer) {
  events.flush();
  branch.answer(round, std::move(answer));
}

void ModelHost::notify(News news) {
  if (!world_.scenario.logger_late) events.flush();
  branch.notify(std::move(news));
}

int ModelHost::spawn(int rank, const task::Start& start) {
  const auto before = world_.processes[rank].lock();
  world_.check(!before || before->state == RankState::kDead, "a rank was started while it still ran");
  const CheckpointId from = source_of(start.sources, rank);
  const Rank model = ranks[rank] = std::make_shared<ModelRank>();
  world_.processes[rank] = model;
  model->restored = from != kNoCheckpoint;
  model->step = model->restored ? world_.images[from][rank] : 0;
  model->to_daemon = world_.now() + world_.delay(1000);
  from_rank(model, [this, rank, step = model->step] {
    if (crew_.killed(rank)) return;
    if (!world_.state.groups.empty()) events.joined(rank, step);
    crew_.joined(rank, 1);
  });
  return 1;
}

void ModelHost::kill(int rank) { end(rank, ranks.at(rank), {.signal = SIGKILL}); }

void ModelHost::end(int rank, const Rank& model, Death death) {
  if (std::exchange(model->state, RankState::kDead) == RankState::kDead) return;
  from_rank(model, [this, rank, death = std::move(death)] { crew_.ended(rank, death); });
}

void ModelHost::from_rank(const Rank& model, std::function<void()> arrival) {
  model->to_daemon = std::max(model->to_daemon, world_.now() + world_.delay(100));
  world_.at(model->to_daemon, [this, arrival = std::move(arrival)] { alive ? arrival() : void(); });
}

void ModelHost::say(int rank, const Rank& model, control::FromRank message) {
  from_rank(model, [this, rank, message = std::move(message)] {
    if (std::holds_alternative<control::EventsWaiting>(message)) return events.collect();
    const auto* saved = std::get_if<control::Saved>(&message);
    if (saved && !world_.state.groups.empty()) events.saved(rank, saved->events);
    crew_.hear(rank, message);
  });
}

void ModelHost::tell(int rank, const control::ToRank& message) {
  const Rank model = ranks.at(rank);
  model->to_rank = std::max(model->to_rank, world_.now() + world_.delay(100));
  world_.at(model->to_rank, [=, this] { model->state == RankState::kDead ? void() : receive(rank, model, message); });
  if (const auto* outcome = std::get_if<control::Outcome>(&message); outcome && outcome->committed)
    events.committed(rank);
}

void ModelHost::attach(int rank, const task::Attach& attach) {
  control::Attach message;
  if (!world_.state.groups.empty())
    message.logging = events.logging(rank, !attach.replaying.empty() && includes(attach.replaying, rank));
  tell(rank, message);
}

control::Save ModelHost::plan_image(int /*rank*/, const task::Save& save, CheckpointId /*base*/) {
  return {.checkpoint = save.checkpoint};
}

void ModelHost::receive(int rank, const Rank& model, const control::ToRank& message) {
  const Overloaded cases{
      [&](const control::Attach& attach) { on_attach(rank, model, attach); },
      [&](const control::Resume&) {
        if (model->state == RankState::kDetached) return;
        model->state = RankState::kRunning;
        go_on(rank, model);
      },
      [&](const control::Quiesce& quiesce) {
        if (model->state != RankState::kDetached) model->state = RankState::kQuiet;
        world_.check(quiesce.recovering || !model->replaying, "a replaying rank was checkpointed");
        say(rank, model,
            control::Quiet{!quiesce.recovering && world_.chance(world_.scenario.refusals) ? "a socket" : ""});
      },
      [&](const control::Save& save) { on_save(rank, model, save); },
      [&](const control::Outcome& outcome) {
        world_.check(!outcome.committed || model->writing == 0,
                     "a checkpoint was committed before its image was written");
        if (std::exchange(model->writing, 0) != 0) say(rank, model, control::Written{"called off"});
        model->restored |= outcome.committed;
        go_on(rank, model);
      },
      [&](const control::Detach&) {
        world_.check(model->state != RankState::kRunning, "a running rank was detached");
        model->state = RankState::kDetached;
        say(rank, model, control::Detached{});
      },
      [&](const control::Finalized&) {
        world_.check(model->finalizing && !model->replaying, "a rank was let out of MPI_Finalize too early");
        end(rank, model, {});
      },
      [](const auto&) {},
  };
  std::visit(cases, message);
}

void ModelHost::on_attach(int rank, const Rank& model, const control::Attach& attach) {
  world_.check(model->state == RankState::kDetached, "a rank was attached twice");
  model->state = RankState::kAttached;
  // It gets none if the daemon has gone on to a later epoch, and then is about to be detached.
  if (const Fd board = events.share(attach.logging.board)) {
    const std::size_t bytes = control::EventBoard::bytes_for(attach.logging.slot + 1);
    void* mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, board.get(), 0);
    model->board.reset(static_cast<control::EventBoard*>(mapped), [bytes](void* memory) { munmap(memory, bytes); });
    model->slot = attach.logging.slot;
    if (model->board->mark_dirty()) say(rank, model, control::EventsWaiting{});
  }
  for (std::size_t at = 0; at < attach.logging.events.size(); at += sizeof(Event)) {
    Event event{};
    std::memcpy(&event, &attach.logging.events[at], sizeof event);
    model->replay.push_back(event.value);
  }
  model->replaying |= attach.logging.replay;
  say(rank, model, control::Attached{});
}

void ModelHost::on_save(int rank, const Rank& model, const control::Save& save) {
  world_.check(model->state == RankState::kQuiet, "a rank was saved that was not quiet");
  model->state = RankState::kSaved;
  if (world_.chance(world_.scenario.refusals)) return say(rank, model, control::Saved{"a child process"});
  model->writing = save.checkpoint;
  say(rank, model, control::Saved{.events = static_cast<std::uint64_t>(model->step)});
  world_.at(world_.now() + world_.delay(1000), [=, this, step = model->step] {
    if (model->state == RankState::kDead || model->writing != save.checkpoint) return;
    model->writing = 0;
    world_.images[save.checkpoint][rank] = step;
    say(rank, model, control::Written{.bytes = 1});
  });
}

void ModelHost::go_on(int rank, const Rank& model) {
  const bool admitted = model->restored || world_.state.groups.empty();
  if (model->state != RankState::kRunning || !admitted || model->finalizing || std::exchange(model->stepping, true))
    return;
  world_.at(world_.now() + (world_.scenario.steady ? std::chrono::seconds(1) : world_.delay(2000)), [=, this] {
    model->stepping = false;
    if (model->state == RankState::kRunning) take_step(rank, model);
    go_on(rank, model);
  });
}

void ModelHost::take_step(int rank, const Rank& model) {
  if (model->replay.empty() && std::exchange(model->replaying, false)) say(rank, model, control::Replay{});
  model->finalizing = model->step == world_.scenario.steps;
  if (model->finalizing) return say(rank, model, control::Finalizing{});

  const std::uint64_t choice = model->replay.empty() ? world_.random() : model->replay.front();
  if (!model->replay.empty()) {
    model->replay.pop_front();
  } else if (model->board) {
    control::EventBoard::Slot& slot = model->board->slot(model->slot);
    slot.ring[slot.written++] = {.value = choice};
    if (model->board->mark_dirty()) say(rank, model, control::EventsWaiting{});
  }
  const std::string line = std::to_string(model->step++) + " " + std::to_string(choice);
  from_rank(model, [=, this] { notify(notice::Output{rank, Stream::kOut, line}); });
}

}  // namespace belay::runtime::simulation
