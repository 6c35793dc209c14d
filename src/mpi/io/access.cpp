// The calls that read and write. They differ in where they start, in whether the ranks cooperate, and in how they
// report. Nonblocking and split calls do their work before they return; a nonblocking collective call may not wait for
// other ranks, so it works as an independent one.
#include <numeric>

#include "mpi/api.h"
#include "mpi/coll/coll.h"
#include "mpi/core/request.h"
#include "mpi/io/agreement.h"
#include "mpi/io/scratch.h"
#include "mpi/io/transfer.h"

namespace belay::mpi {
namespace {

class FinishedAccess final : public Request {
 public:
  FinishedAccess(const File& file, std::size_t bytes) : Request(file.name()), bytes_(bytes) {}

 private:
  void begin() override {
    outcome.bytes = static_cast<std::int64_t>(bytes_);
    complete();
  }

  std::size_t bytes_;
};

void report_access(std::size_t bytes, MPI_Status* status) {
  Outcome{.bytes = static_cast<std::int64_t>(bytes)}.store(status);
}

// One call: checked on construction, then given a start, then carried out.
class FileAccess {
 public:
  FileAccess(MPI_File fh, Direction direction, const void* buffer, MPI_Count count, MPI_Datatype datatype)
      : file_(File::from(fh)), direction_(direction), data_(buffer, count, datatype) {
    file_.check_allows(direction);
    bytes_ = file_.view.representation().bytes_in_file(data_);
  }

  FileAccess& at(MPI_Offset offset) {
    file_.check_seekable();
    start_ = Start::given;
    position_ = file_.view.position_of(offset);
    return *this;
  }
  FileAccess& individual() {
    file_.check_seekable();
    start_ = Start::individual;
    return *this;
  }
  FileAccess& shared() {
    start_ = Start::shared;
    return *this;
  }
  FileAccess& ordered() {
    start_ = Start::ordered;
    return *this;
  }

  void alone(MPI_Status* status) { report_access(run(transfer_alone), status); }
  void together(MPI_Status* status) { report_access(run(transfer_together), status); }
  void start(MPI_Request* request) {
    MPI_Request& handle = required(request, "request");
    handle = make<FinishedAccess>(file_, run(transfer_alone))->launch();
  }
  void begin() {
    if (file_.split) error(MPI_ERR_IO, "a split collective access to this file has begun and not ended");
    file_.split = File::Split{direction_, run(transfer_together)};
  }

 private:
  enum class Start : std::uint8_t { given, individual, shared, ordered };

  std::size_t position_in_rank_order() {
    Comm& comm = *file_.comm;
    std::vector<std::size_t> sizes(comm.size());
    coll::allgather(comm, &bytes_, sizeof bytes_, sizes.data());
    std::size_t& shared = file_.shared_pointer->position();
    std::size_t first = std::exchange(shared, std::accumulate(sizes.begin(), sizes.end(), shared));
    coll::broadcast(comm, &first, sizeof first, 0);
    return std::accumulate(sizes.begin(), sizes.begin() + comm.rank(), first);
  }

  std::size_t claim_position() {
    switch (start_) {
      case Start::individual: return std::exchange(file_.pointer, file_.pointer + bytes_);
      case Start::shared: return bytes_ == 0 ? 0 : file_.shared_pointer->advance(bytes_);
      case Start::ordered: return position_in_rank_order();
      default: return position_;
    }
  }

  // Returns how many of the program's bytes it moved.
  std::size_t run(decltype(transfer_alone) transfer) {
    if (direction_ == Direction::write) file_.note_change();
    const Stretch stretch = file_.view.stretch(claim_position(), bytes_);
    const Representation& representation = file_.view.representation();
    if (representation.native()) return transfer(file_, direction_, stretch, data_.memory);
    Scratch scratch;
    const std::span<std::byte> converted(scratch.reserve(bytes_), bytes_);
    if (direction_ == Direction::write) representation.encode(data_, converted);
    const std::size_t moved = transfer(file_, direction_, stretch, channel::Buffer::of(converted.data(), bytes_));
    if (direction_ == Direction::read) return representation.decode(converted.first(moved), data_);
    return moved == 0 ? 0 : data_.memory.bytes;
  }

  File& file_;
  Direction direction_;
  UserData data_;
  std::size_t bytes_;  // in the file
  Start start_ = Start::given;
  std::size_t position_ = 0;
};

FileAccess reading(MPI_File fh, void* buffer, MPI_Count count, MPI_Datatype datatype) {
  return {fh, Direction::read, buffer, count, datatype};
}

FileAccess writing(MPI_File fh, const void* buffer, MPI_Count count, MPI_Datatype datatype) {
  return {fh, Direction::write, buffer, count, datatype};
}

void end_split(MPI_File fh, Direction direction, MPI_Status* status) {
  File& file = File::from(fh);
  if (!file.split || file.split->direction != direction) {
    error(MPI_ERR_IO, "no split collective access of this kind has begun on the file");
  }
  report_access(file.split->bytes, status);
  file.split.reset();
}

}  // namespace

void api::File_read_at(MPI_File fh, MPI_Offset offset, void* buf, MPI_Count count, MPI_Datatype type,
                       MPI_Status* status) {
  reading(fh, buf, count, type).at(offset).alone(status);
}

void api::File_write_at(MPI_File fh, MPI_Offset offset, const void* buf, MPI_Count count, MPI_Datatype type,
                        MPI_Status* status) {
  writing(fh, buf, count, type).at(offset).alone(status);
}

void api::File_read_at_all(MPI_File fh, MPI_Offset offset, void* buf, MPI_Count count, MPI_Datatype type,
                           MPI_Status* status) {
  reading(fh, buf, count, type).at(offset).together(status);
}

void api::File_write_at_all(MPI_File fh, MPI_Offset offset, const void* buf, MPI_Count count, MPI_Datatype type,
                            MPI_Status* status) {
  writing(fh, buf, count, type).at(offset).together(status);
}

void api::File_iread_at(MPI_File fh, MPI_Offset offset, void* buf, MPI_Count count, MPI_Datatype type,
                        MPI_Request* request) {
  reading(fh, buf, count, type).at(offset).start(request);
}

void api::File_iwrite_at(MPI_File fh, MPI_Offset offset, const void* buf, MPI_Count count, MPI_Datatype type,
                         MPI_Request* request) {
  writing(fh, buf, count, type).at(offset).start(request);
}

void api::File_iread_at_all(MPI_File fh, MPI_Offset offset, void* buf, MPI_Count count, MPI_Datatype type,
                            MPI_Request* request) {
  reading(fh, buf, count, type).at(offset).start(request);
}

void api::File_iwrite_at_all(MPI_File fh, MPI_Offset offset, const void* buf, MPI_Count count, MPI_Datatype type,
                             MPI_Request* request) {
  writing(fh, buf, count, type).at(offset).start(request);
}

void api::File_read_at_all_begin(MPI_File fh, MPI_Offset offset, void* buf, MPI_Count count, MPI_Datatype type) {
  reading(fh, buf, count, type).at(offset).begin();
}

void api::File_write_at_all_begin(MPI_File fh, MPI_Offset offset, const void* buf, MPI_Count count, MPI_Datatype type) {
  writing(fh, buf, count, type).at(offset).begin();
}

void api::File_read_at_all_end(MPI_File fh, void* /*buf*/, MPI_Status* status) {
  end_split(fh, Direction::read, status);
}

void api::File_write_at_all_end(MPI_File fh, const void* /*buf*/, MPI_Status* status) {
  end_split(fh, Direction::write, status);
}

void api::File_read(MPI_File fh, void* buf, MPI_Count count, MPI_Datatype type, MPI_Status* status) {
  reading(fh, buf, count, type).individual().alone(status);
}

void api::File_write(MPI_File fh, const void* buf, MPI_Count count, MPI_Datatype type, MPI_Status* status) {
  writing(fh, buf, count, type).individual().alone(status);
}

void api::File_read_all(MPI_File fh, void* buf, MPI_Count count, MPI_Datatype type, MPI_Status* status) {
  reading(fh, buf, count, type).individual().together(status);
}

void api::File_write_all(MPI_File fh, const void* buf, MPI_Count count, MPI_Datatype type, MPI_Status* status) {
  writing(fh, buf, count, type).individual().together(status);
}

void api::File_iread(MPI_File fh, void* buf, MPI_Count count, MPI_Datatype type, MPI_Request* request) {
  reading(fh, buf, count, type).individual().start(request);
}

void api::File_iwrite(MPI_File fh, const void* buf, MPI_Count count, MPI_Datatype type, MPI_Request* request) {
  writing(fh, buf, count, type).individual().start(request);
}

void api::File_iread_all(MPI_File fh, void* buf, MPI_Count count, MPI_Datatype type, MPI_Request* request) {
  reading(fh, buf, count, type).individual().start(request);
}

void api::File_iwrite_all(MPI_File fh, const void* buf, MPI_Count count, MPI_Datatype type, MPI_Request* request) {
  writing(fh, buf, count, type).individual().start(request);
}

void api::File_read_all_begin(MPI_File fh, void* buf, MPI_Count count, MPI_Datatype type) {
  reading(fh, buf, count, type).individual().begin();
}

void api::File_write_all_begin(MPI_File fh, const void* buf, MPI_Count count, MPI_Datatype type) {
  writing(fh, buf, count, type).individual().begin();
}

void api::File_read_all_end(MPI_File fh, void* /*buf*/, MPI_Status* status) { end_split(fh, Direction::read, status); }

void api::File_write_all_end(MPI_File fh, const void* /*buf*/, MPI_Status* status) {
  end_split(fh, Direction::write, status);
}

void api::File_read_shared(MPI_File fh, void* buf, MPI_Count count, MPI_Datatype type, MPI_Status* status) {
  reading(fh, buf, count, type).shared().alone(status);
}

void api::File_write_shared(MPI_File fh, const void* buf, MPI_Count count, MPI_Datatype type, MPI_Status* status) {
  writing(fh, buf, count, type).shared().alone(status);
}

void api::File_iread_shared(MPI_File fh, void* buf, MPI_Count count, MPI_Datatype type, MPI_Request* request) {
  reading(fh, buf, count, type).shared().start(request);
}

void api::File_iwrite_shared(MPI_File fh, const void* buf, MPI_Count count, MPI_Datatype type, MPI_Request* request) {
  writing(fh, buf, count, type).shared().start(request);
}

void api::File_read_ordered(MPI_File fh, void* buf, MPI_Count count, MPI_Datatype type, MPI_Status* status) {
  reading(fh, buf, count, type).ordered().together(status);
}

void api::File_write_ordered(MPI_File fh, const void* buf, MPI_Count count, MPI_Datatype type, MPI_Status* status) {
  writing(fh, buf, count, type).ordered().together(status);
}

void api::File_read_ordered_begin(MPI_File fh, void* buf, MPI_Count count, MPI_Datatype type) {
  reading(fh, buf, count, type).ordered().begin();
}

void api::File_write_ordered_begin(MPI_File fh, const void* buf, MPI_Count count, MPI_Datatype type) {
  writing(fh, buf, count, type).ordered().begin();
}

void api::File_read_ordered_end(MPI_File fh, void* /*buf*/, MPI_Status* status) {
  end_split(fh, Direction::read, status);
}

void api::File_write_ordered_end(MPI_File fh, const void* /*buf*/, MPI_Status* status) {
  end_split(fh, Direction::write, status);
}

}  // namespace belay::mpi
