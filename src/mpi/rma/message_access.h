// The origin's side of a window that is reached by messages (see wire.h). Operations on the rank's own memory are done
// at once; only their synchronisation goes through its server.
#pragma once

#include "mpi/rma/access.h"
#include "mpi/rma/server.h"

namespace belay::mpi::rma {

class MessageAccess final : public Access, private StreamReader {
 public:
  MessageAccess(Comm& comm, void* base);

  void transfer(const Transfer& transfer) override;
  void fence() override;
  void post(std::span<const int> origins) override { server_.expose(origins); }
  void start(std::span<const int> targets) override;
  void complete(std::span<const int> targets) override;
  bool end_exposure(std::size_t origins) override;
  void lock(int target, LockType type) override;
  void unlock(int target, LockType type) override;
  void lock_all(LockType type) override;
  void unlock_all(LockType type) override;
  void flush(int target, Completion completion) override;
  void flush_all(Completion completion) override;
  void close() override { courier_.close(); }
  std::byte* memory_of(int rank) const override { return rank == comm_.rank() ? base_ : nullptr; }

 private:
  // Where an answer goes. An acknowledgement's one byte goes nowhere.
  struct Question {
    channel::Buffer buffer;
    Ref<const Datatype> type;
    Ref<TransferRequest> request;
  };
  // A transfer that waits to learn where the target's memory is.
  struct Deferred {
    Transfer transfer;
    Ref<TransferRequest> request;
  };
  struct Target {
    std::vector<Question> questions;  // from `first_question` on
    std::size_t first_question = 0;
    std::size_t answer_bytes = 0;  // of that one, so far
    std::uint64_t asked = 0;
    std::uint64_t answered = 0;
    std::uint64_t awaited = 0;    // `asked` at the latest synchronisation; other threads may ask more meanwhile
    int pieces = 0;               // of long data, under way
    std::size_t unconfirmed = 0;  // bytes of records since the last that the target will acknowledge
    std::vector<Deferred> deferred;
    std::uint64_t located_at = 0;  // `answered` once `memory` holds for this epoch; 0 until it is asked for
    std::byte* memory = nullptr;
    bool locked_for_all = false;
    bool listed = false;  // in busy_

    bool settled() const { return answered >= awaited && pieces == 0; }
  };

  std::size_t read(int peer, std::span<const std::byte> bytes) override;
  Target& use(int target);
  void write(int target, Record record);
  void open_epoch(int target, Record record);
  bool suits_direct_copy(const Transfer& transfer) const;
  void copy_when_located(Target& state, const Transfer& transfer);
  void copy_directly(Target& state, const Transfer& transfer);
  void await_deferred(int target);
  void await_all_deferred();
  void send_transfer(Target& state, const Transfer& transfer);
  void write_transfer(const Transfer& transfer, const Placement& placement);
  void ask(Target& state, Question question);
  // Sends what is written, with a last record that is answered if `completion` needs one.
  void begin_flush(int target, Completion completion, Record last = {Record::Kind::acknowledge});
  void await_busy_targets();

  Comm& comm_;
  std::byte* base_;
  Server server_;
  Courier courier_;
  PerRank<Target> targets_;
  std::vector<int> busy_;
  int deferring_targets_ = 0;
  bool passive_ = false;      // the latest epoch is a lock's
  bool locking_all_ = false;  // each target is locked when first used
  std::vector<int> locked_for_all_;
  std::vector<std::byte> description_;
};

}  // namespace belay::mpi::rma
