// Two-phase collective access. The span that the ranks touch is cut into one domain for each aggregator, and each
// domain into windows. In one round every aggregator handles one window: the ranks tell it their rows there, data
// moves between them and it, and it makes one system call. No rank ever holds more than a round's worth of anything.
#include <algorithm>

#include "mpi/coll/coll.h"
#include "mpi/io/agreement.h"
#include "mpi/io/transfer.h"
#include "mpi/io/window.h"

namespace belay::mpi {
namespace {

constexpr std::size_t kWindowAlignment = 4096;
// A span that is emptier than this would have many rounds with nothing to do.
constexpr std::size_t kSparsestSpan = 16;
// What the exchange costs a rank, in copies of its own bytes and in bytes for the messages' latency.
constexpr std::size_t kCopiesInExchange = 3;
constexpr std::size_t kLatencyOfExchange = 2 * kBytesPerSystemCall;

// What each rank tells all others. Rank 0's settings count.
struct Intent {
  Run span;
  std::uint64_t bytes;
  std::uint64_t runs;
  std::int64_t file_size;  // for a read
  std::uint64_t ascending;
  std::uint64_t aggregation;
  std::uint64_t aggregators;
  std::uint64_t window_bytes;
};

constexpr std::size_t divided_up(std::size_t amount, std::size_t unit) { return (amount + unit - 1) / unit; }

// The same in all ranks.
class RoundPlan {
 public:
  RoundPlan(const File& file, std::span<const Intent> intents, Direction direction) : ranks_(intents.size()) {
    std::vector<Run> spans;
    std::size_t bytes = 0;
    std::size_t runs = 0;
    std::int64_t file_size = 0;
    for (const Intent& intent : intents) {
      file_size = std::max(file_size, intent.file_size);
      if (intent.bytes == 0) continue;
      if (!intent.ascending) return;
      spans.push_back(intent.span);
      bytes += intent.bytes;
      runs += intent.runs;
      end_ = std::max(end_, intent.span.end());
    }
    const auto choice = static_cast<Choice>(intents[0].aggregation);
    if (spans.empty() || choice == Choice::disable) return;
    std::ranges::sort(spans, {}, &Run::offset);
    const std::size_t length = end_ - spans[0].offset;
    if (length / kSparsestSpan > bytes || bytes / 2 > length) return;
    const auto overlap = [](const Run& left, const Run& right) { return left.end() > right.offset; };
    const bool interleaved = std::ranges::adjacent_find(spans, overlap) != spans.end();
    // Ranks of one host share its page cache, so for a few of them it is cheaper that each sieves the whole span.
    const bool sieving_is_cheaper = direction == Direction::read && file.on_one_host &&
                                    length <= kCopiesInExchange * bytes / spans.size() + kLatencyOfExchange;
    if (choice == Choice::automatic && (!interleaved || !file.is_short_run(bytes / runs) || sieving_is_cheaper)) return;
    if (direction == Direction::read) end_ = std::min(end_, file_size);
    if (end_ > spans[0].offset) divide(spans[0].offset, intents[0]);
  }

  // 0 if each rank should go it alone.
  std::size_t rounds() const { return rounds_; }
  std::size_t aggregators() const { return aggregators_; }
  std::size_t rank_of(std::size_t aggregator) const { return aggregator * ranks_ / aggregators_; }
  Run window(std::size_t aggregator, std::size_t round) const {
    const std::int64_t start = origin_ + (aggregator * rounds_ + round) * window_bytes_;
    return {start, static_cast<std::size_t>(std::clamp<std::int64_t>(end_ - start, 0, window_bytes_))};
  }

 private:
  void divide(std::int64_t first, const Intent& settings) {
    origin_ = first - first % kWindowAlignment;
    aggregators_ = std::min<std::size_t>(settings.aggregators, ranks_);
    const std::size_t domain = divided_up(end_ - origin_, aggregators_);
    rounds_ = divided_up(domain, settings.window_bytes);
    window_bytes_ = divided_up(divided_up(domain, rounds_), kWindowAlignment) * kWindowAlignment;
  }

  std::size_t ranks_;
  std::int64_t origin_ = 0;
  std::int64_t end_ = 0;
  std::size_t aggregators_ = 0;
  std::size_t window_bytes_ = 0;
  std::size_t rounds_ = 0;
};

class TwoPhaseTransfer {
 public:
  TwoPhaseTransfer(File& file, Direction direction, Stretch stretch, const channel::Buffer& memory,
                   const RoundPlan& plan)
      : file_(file),
        comm_(*file.comm),
        direction_(direction),
        stretch_(stretch),
        memory_(memory),
        plan_(plan),
        window_(file.storage),
        own_(comm_.size()),
        asked_(comm_.size()),
        done_at_(comm_.size()),
        own_side_(comm_.size()),
        aggregator_side_(comm_.size()) {}

  // A rank whose system call fails stays in step with the others, and all report it at the end.
  std::size_t run() {
    Verdict verdict;
    for (std::size_t round = 0; round < plan_.rounds(); ++round) {
      find_own_rows(round);
      exchange_rows();
      lay_out_data();
      if (direction_ == Direction::write) {
        for_own_layout([&](std::size_t at, const channel::Buffer& part) { memory_.read(at, part.base, part.bytes); });
        exchange_data(own_side_, aggregator_side_);
        verdict.attempt([&] { window_.write(origin_, shares_, file_.settings.writing.sieving != Choice::disable); });
      } else {
        verdict.attempt([&] { window_.read(origin_, shares_); });
        exchange_data(aggregator_side_, own_side_);
        for_own_layout([&](std::size_t at, const channel::Buffer& part) { memory_.write(at, part.base, part.bytes); });
      }
    }
    verdict.agree(comm_);
    return moved_;
  }

 private:
  struct Amount {
    std::uint32_t rows = 0;
    std::uint32_t bytes = 0;
  };

  void find_own_rows(std::size_t round) {
    own_rows_.clear();
    for (std::size_t aggregator = 0; aggregator < plan_.aggregators(); ++aggregator) {
      const std::size_t rank = plan_.rank_of(aggregator);
      const Run window = plan_.window(aggregator, round);
      const Stretch part = file_.view.within(stretch_, window);
      const std::size_t before = own_rows_.size();
      list_rows(file_.view.pattern(), part.position, part.bytes, window.offset, own_rows_);
      own_[rank] = {static_cast<std::uint32_t>(own_rows_.size() - before), static_cast<std::uint32_t>(part.bytes)};
      done_at_[rank] = part.position - stretch_.position;
      moved_ += part.bytes;
      if (rank == static_cast<std::size_t>(comm_.rank())) origin_ = window.offset;
    }
  }

  static std::size_t total(std::span<const Amount> amounts, std::uint32_t Amount::*field) {
    std::size_t sum = 0;
    for (const Amount& amount : amounts) sum += amount.*field;
    return sum;
  }

  // Gives each rank the next part of `space`.
  static void deal_out(void* space, std::span<const Amount> amounts, std::uint32_t Amount::*field, std::size_t unit,
                       std::vector<channel::Buffer>& buffers) {
    auto* next = static_cast<std::byte*>(space);
    for (std::size_t rank = 0; rank < amounts.size(); next += buffers[rank++].bytes) {
      buffers[rank] = channel::Buffer::of(next, amounts[rank].*field * unit);
    }
  }

  void exchange_rows() {
    coll::alltoall(comm_, own_.data(), sizeof(Amount), asked_.data());
    asked_rows_.resize(total(asked_, &Amount::rows));
    deal_out(own_rows_.data(), own_, &Amount::rows, sizeof(WindowRow), own_side_);
    deal_out(asked_rows_.data(), asked_, &Amount::rows, sizeof(WindowRow), aggregator_side_);
    coll::alltoallv(comm_, own_side_, aggregator_side_);
  }

  void lay_out_data() {
    if (memory_.layout) {
      deal_out(own_packed_.reserve_for({0, total(own_, &Amount::bytes)}), own_, &Amount::bytes, 1, own_side_);
    } else {
      for (std::size_t rank = 0; rank < own_.size(); ++rank) {
        own_side_[rank] = channel::Buffer::of(memory_.base + done_at_[rank], own_[rank].bytes);
      }
    }
    deal_out(asked_packed_.reserve_for({0, total(asked_, &Amount::bytes)}), asked_, &Amount::bytes, 1,
             aggregator_side_);
    aggregator_side_[comm_.rank()] = own_side_[comm_.rank()];
    shares_.clear();
    const WindowRow* rows = asked_rows_.data();
    for (std::size_t rank = 0; rank < asked_.size(); rows += asked_[rank++].rows) {
      if (asked_[rank].rows != 0) shares_.push_back({{rows, asked_[rank].rows}, aggregator_side_[rank].base});
    }
  }

  // An aggregator's own share stays where it is.
  void exchange_data(std::vector<channel::Buffer>& out, std::vector<channel::Buffer>& in) {
    const channel::Buffer own_share = std::exchange(out[comm_.rank()], {});
    in[comm_.rank()] = {};
    coll::alltoallv(comm_, out, in);
    in[comm_.rank()] = own_share;
  }

  template <class Function>
  void for_own_layout(Function function) const {
    if (!memory_.layout) return;
    for (std::size_t rank = 0; rank < own_.size(); ++rank) function(done_at_[rank], own_side_[rank]);
  }

  File& file_;
  Comm& comm_;
  Direction direction_;
  Stretch stretch_;
  const channel::Buffer& memory_;
  const RoundPlan& plan_;
  FileWindow window_;
  std::size_t moved_ = 0;

  // Of the current round, by rank: what this rank has in that one's window, and what that one has in this rank's.
  std::vector<Amount> own_;
  std::vector<Amount> asked_;
  std::vector<std::size_t> done_at_;  // where in `memory_` the former starts
  std::vector<channel::Buffer> own_side_;
  std::vector<channel::Buffer> aggregator_side_;
  std::vector<WindowRow> own_rows_;
  std::vector<WindowRow> asked_rows_;
  Scratch own_packed_;
  Scratch asked_packed_;
  std::int64_t origin_ = 0;
  std::vector<WindowShare> shares_;
};

}  // namespace

std::size_t transfer_together(File& file, Direction direction, Stretch stretch, const channel::Buffer& memory) {
  Comm& comm = *file.comm;
  const bool writes = direction == Direction::write;
  if (comm.size() == 1 || file.atomic || !file.may_aggregate) {
    // Programs count on a read seeing what other ranks wrote before the call, and on a write not overtaking their
    // reads, though the standard promises neither. A run of writes, or a file that is only read, needs no barrier.
    const bool goes_on_writing = std::exchange(file.is_in_run_of_writes, writes) && writes;
    if (!goes_on_writing && !(file.mode & MPI_MODE_RDONLY)) coll::barrier(comm);
    return transfer_alone(file, direction, stretch, memory);
  }
  const View& view = file.view;
  const Intent own{.span = view.span_of(stretch),
                   .bytes = stretch.bytes,
                   .runs = view.runs_in(stretch.bytes),
                   .file_size = writes ? 0 : file.storage.size(),
                   .ascending = view.ascending(),
                   .aggregation = static_cast<std::uint64_t>(file.settings_for(direction).aggregation),
                   .aggregators = file.settings.aggregators,
                   .window_bytes = file.settings.window_bytes};
  std::vector<Intent> intents(comm.size());
  coll::allgather(comm, &own, sizeof own, intents.data());
  const RoundPlan plan(file, intents, direction);
  if (plan.rounds() == 0) return transfer_alone(file, direction, stretch, memory);
  return TwoPhaseTransfer(file, direction, stretch, memory, plan).run();
}

}  // namespace belay::mpi
