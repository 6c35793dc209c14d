// Records the choices that timing makes in a rank, and hands them back during a replay.
//
// Most choices are made inside one of the program's calls, so they come back in order. A wildcard receive is matched
// at any moment, so its event names it by its ordinal and is looked up when the receive is posted. A failed test or
// probe is only counted, so a run of them costs no storage.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <unordered_map>

#include "base/event.h"

namespace belay::channel {

// Keeps events beyond the life of the rank.
class EventStore {
 public:
  // When these return, the record outlives the rank, though not yet its host.
  virtual void append(const Event& event) = 0;
  virtual void count_misses(std::uint64_t total) = 0;
  // Stands for all events of all ranks of this host so far.
  virtual std::uint64_t stamp() = 0;
  // Whether those would outlive the host.
  virtual bool stable(std::uint64_t stamp) = 0;

 protected:
  ~EventStore() = default;
};

enum class Choice : std::uint32_t {
  match,   // value: the receive's ordinal
  cancel,  // value: the receive's ordinal
  test,    // value: which request
  probe,   // value: the source
  clock,   // value: the reading; source: which clock
};

class Events {
 public:
  // What the next choice must be.
  struct Past {
    enum class Is { nothing, miss, value, another_kind } is = Is::nothing;
    std::uint64_t value = 0;
  };
  static constexpr int kCancelled = -1;

  // `replay` is what the store holds from position() on, and `misses` its count.
  void attach(EventStore& store, std::span<const Event> replay, std::uint64_t misses);
  EventStore& store() const { return *store_; }
  // How many events this rank has made.
  std::uint64_t position() const { return position_; }

  Past upcoming(Choice kind) const;
  // Each of these stands for upcoming(), if that was anything, or else is a new event.
  void miss();
  void choose(Choice kind, std::uint64_t value);

  // One try at a choice. `find` gives one that is possible now, if any; `possible` says whether a given one is. A
  // call that `can_miss` is a test, and fails when it is out of patience.
  struct Attempt {
    enum class Is { chosen, missed, undecided, diverged } is;
    std::uint64_t value = 0;
  };
  template <class Find, class Possible>
  Attempt attempt(Choice kind, bool can_miss, bool out_of_patience, Find&& find, Possible&& possible) {
    const Past past = upcoming(kind);
    if (past.is == Past::Is::another_kind || (past.is == Past::Is::miss && !can_miss)) return {Attempt::Is::diverged};
    std::optional<std::uint64_t> choice;
    if (past.is == Past::Is::nothing) choice = find();
    if (past.is == Past::Is::value && possible(past.value)) choice = past.value;
    if (choice) return choose(kind, *choice), Attempt{Attempt::Is::chosen, *choice};
    const bool misses = past.is == Past::Is::miss || (past.is == Past::Is::nothing && out_of_patience);
    if (misses) miss();
    return {misses ? Attempt::Is::missed : Attempt::Is::undecided};
  }

  // Gives a clock's next reading from the past, or else records `now`. How often a program reads a clock may itself
  // depend on timing, and mostly does no harm, so readings come back in an order of their own and fail no replay.
  std::uint64_t read_clock(int clock, std::uint64_t now);

  void record_match(std::uint64_t ordinal, int source);
  // The source that the receive matched in the past, or kCancelled; until it has met that fate again.
  std::optional<int> fate(std::uint64_t ordinal) const;
  void settle(std::uint64_t ordinal) {
    if (!fates_.empty()) fates_.erase(ordinal);
  }
  // Whether all of the past has happened again.
  bool exhausted() const { return choices_.empty() && fates_.empty() && misses_ == misses_known_; }

 private:
  void record(Choice kind, std::uint64_t value, int source);

  EventStore* store_ = nullptr;
  std::uint64_t position_ = 0;
  std::uint64_t misses_ = 0;
  std::uint64_t misses_known_ = 0;  // to the store
  std::deque<Event> choices_;
  std::unordered_map<std::uint64_t, int> fates_;
  std::unordered_map<int, std::deque<std::uint64_t>> readings_;
};

}  // namespace belay::channel
