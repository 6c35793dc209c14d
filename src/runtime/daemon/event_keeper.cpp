#include "runtime/daemon/event_keeper.h"

#include <sys/mman.h>

#include <algorithm>

#include "base/error.h"
#include "runtime/daemon/segments.h"

namespace belay::runtime {
namespace {

constexpr std::size_t kMostEventBytes = std::size_t{16} << 20;

std::string board_key(std::uint32_t epoch) { return fmt::format("event-board-{}", epoch); }

}  // namespace

void EventKeeper::restart(Round life, bool has_logger) {
  close_board();
  life_ = life;
  has_logger_ = has_logger;
  ranks_.clear();
  whole_due_ = true;
}

void EventKeeper::adopt(const EventLogs& rescued, const Ranks& ranks) {
  for (const auto& [rank, log] : rescued) {
    if (!std::binary_search(ranks.begin(), ranks.end(), rank)) continue;
    ranks_[rank] = {.log = log};
    whole_due_ = true;
  }
  flush();
}

void EventKeeper::close_board() {
  if (board_) munmap(std::exchange(board_, nullptr), control::EventBoard::bytes_for(slots_.size()));
  memory_.reset();
}

void EventKeeper::open_board(std::uint32_t epoch, const Ranks& ranks) {
  take_events();
  close_board();
  const std::size_t bytes = control::EventBoard::bytes_for(ranks.size());
  memory_ = make_segment(bytes);
  void* mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memory_.get(), 0);
  if (mapped == MAP_FAILED) fail_errno("cannot map the event board");
  board_ = static_cast<control::EventBoard*>(mapped);
  slots_ = ranks;
  epoch_ = epoch;
  awaiting_ = false;
  if (has_logger_) upload();
}

void EventKeeper::joined(int rank, std::uint64_t position) {
  const auto [entry, fresh] = ranks_.try_emplace(rank, Rank{.log = {.first = position}});
  entry->second.joined = position;
  whole_due_ |= fresh;
}

std::size_t EventKeeper::slot_of(int rank) const {
  return std::lower_bound(slots_.begin(), slots_.end(), rank) - slots_.begin();
}

control::Logging EventKeeper::logging(int rank, bool replay) const {
  control::Logging logging{
      .board = board_key(epoch_), .slot = static_cast<int>(slot_of(rank)), .has_logger = has_logger_, .replay = replay};
  if (!replay) return logging;
  const Rank& entry = ranks_.at(rank);
  if (!entry.log.reaches(entry.joined)) fail("the events since its checkpoint are gone");
  logging.events = entry.log.from(entry.joined).events;
  logging.misses = entry.log.misses;
  return logging;
}

Fd EventKeeper::share(const std::string& key) const {
  return board_ && key == board_key(epoch_) ? copy_of(memory_) : Fd();
}

void EventKeeper::committed(int rank) {
  if (!ranks_.contains(rank)) return;
  flush();
  take_events();
  Rank& entry = ranks_[rank];
  entry.log.extend({.first = entry.log.end(), .needed_from = entry.saved});
  entry.overfull = false;
}

void EventKeeper::take_events() {
  std::vector<Event> events;
  for (std::size_t slot = 0; board_ && slot < slots_.size(); ++slot) {
    const auto found = ranks_.find(slots_[slot]);
    if (found == ranks_.end()) continue;
    EventLog& log = found->second.log;
    events.clear();
    log.misses = std::max(log.misses, board_->collect(slot, events));
    log.events.append(reinterpret_cast<const char*>(events.data()), events.size() * sizeof(Event));
  }
}

void EventKeeper::collect() {
  has_logger_ && !awaiting_ ? flush() : take_events();
  for (auto& [rank, entry] : ranks_) {
    if (entry.log.events.size() > kMostEventBytes && !std::exchange(entry.overfull, true)) ports_.overfull(rank);
  }
}

void EventKeeper::flush() {
  if (has_logger_ && board_ && (board_->dirty() || whole_due_)) upload();
}

void EventKeeper::upload() {
  EventBatch batch{life_, epoch_, round_ = board_->begin_round()};
  take_events();
  // Events that an image has made needless may never have been sent.
  for (const auto& [rank, entry] : ranks_) whole_due_ |= entry.uploaded < entry.log.first;
  batch.whole = std::exchange(whole_due_, false);
  for (auto& [rank, entry] : ranks_) {
    if (!batch.whole && entry.uploaded == entry.log.end() && entry.uploaded_misses == entry.log.misses) continue;
    batch.logs[rank] = entry.log.from(batch.whole ? entry.log.first : entry.uploaded);
    entry.uploaded = entry.log.end();
    entry.uploaded_misses = entry.log.misses;
  }
  awaiting_ = true;
  ports_.upload(std::move(batch));
}

void EventKeeper::on_stable(const Stable& stable) {
  if (!board_ || stable.epoch != epoch_) return;
  board_->set_stable(stable.round);
  awaiting_ = stable.round != round_;
  if (!awaiting_) flush();
}

void EventKeeper::on_new_logger() {
  whole_due_ = true;
  flush();
}

std::uint64_t EventKeeper::log_bytes(int rank) const {
  const bool listed = board_ && std::binary_search(slots_.begin(), slots_.end(), rank);
  return listed ? board_->slot(slot_of(rank)).log_bytes.load(std::memory_order_relaxed) : 0;
}

}  // namespace belay::runtime
