#include "mpi/io/shared_pointer.h"

#include "mpi/core/process.h"

namespace belay::mpi {
namespace {

enum PointerTag : std::int32_t { kPointerQuestion, kPointerAnswer };

}  // namespace

SharedPointer::SharedPointer(Comm& comm) : comm_(comm) {
  question_.listener = this;
  answer_.listener = this;
  if (comm.rank() == 0 && comm.size() > 1) listen();
}

// Every rank has had its answers, since closing a file is collective.
SharedPointer::~SharedPointer() {
  if (comm_->rank() != 0 || comm_->size() == 1) return;
  wait_until([&] { return !answering_; });
  cancel(question_);
}

void SharedPointer::note_dependence_on(int rank) const {
  const int peer = comm_->job_rank_of_peer(rank);
  note_unrepeatable({&peer, 1}, "it uses a shared file pointer");
}

void SharedPointer::listen() {
  question_.buffer = channel::Buffer::of(&asked_, sizeof asked_);
  question_.envelope = {comm_->context(), kPointerQuestion, channel::kAnySource};
  start(question_);
}

void SharedPointer::run() {
  if (!answering_ && question_.done && !question_.cancelled) {
    note_dependence_on(question_.envelope.source);
    answered_ = std::exchange(position_, position_ + asked_);
    answering_ = true;
    answer_.buffer = channel::Buffer::of(&answered_, sizeof answered_);
    answer_.envelope = {comm_->context(), kPointerAnswer, 0};
    answer_.peer = comm_->job_rank_of_peer(question_.envelope.source);
    start(answer_);
  }
  if (answering_ && answer_.done) {
    answering_ = false;
    listen();
  }
}

std::size_t SharedPointer::advance(std::size_t bytes) {
  if (comm_->rank() == 0) {
    progress();
    return std::exchange(position_, position_ + bytes);
  }
  note_dependence_on(0);
  std::size_t position = 0;
  channel::Receive answer;
  answer.buffer = channel::Buffer::of(&position, sizeof position);
  answer.envelope = {comm_->context(), kPointerAnswer, 0};
  channel::Send question;
  question.buffer = channel::Buffer::of(&bytes, sizeof bytes);
  question.envelope = {comm_->context(), kPointerQuestion, comm_->rank()};
  question.peer = comm_->job_rank_of_peer(0);
  start(answer);
  start(question);
  wait_until([&] { return question.done && answer.done; });
  return position;
}

}  // namespace belay::mpi
