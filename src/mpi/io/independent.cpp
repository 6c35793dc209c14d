#include <algorithm>

#include "mpi/io/scratch.h"
#include "mpi/io/transfer.h"

namespace belay::mpi {
namespace {

// The access goes piece by piece, so that its buffers stay small and in the cache, and its locks are short.
class LoneTransfer {
 public:
  LoneTransfer(File& file, Direction direction, Stretch stretch, const channel::Buffer& memory)
      : storage_(file.storage),
        view_(file.view),
        settings_(file.settings_for(direction)),
        direction_(direction),
        whole_(stretch),
        memory_(memory) {}

  std::size_t run() {
    std::size_t done = 0;
    while (done < whole_.bytes) {
      const Stretch piece = next_piece({whole_.position + done, whole_.bytes - done});
      const std::size_t moved = direction_ == Direction::read ? read(piece, done) : write(piece, done);
      done += moved;
      if (moved < piece.bytes) break;
      storage_.pause();
    }
    return done;
  }

 private:
  Stretch next_piece(Stretch rest) const {
    if (view_.has_gaps() && view_.ascending()) {
      return view_.within(rest, {view_.offset_of(rest.position), settings_.sieve_bytes});
    }
    return {rest.position, std::min(rest.bytes, settings_.sieve_bytes)};
  }

  // `passes` is what sieving costs in copies of the span: a write also makes the other writers wait.
  bool worth_sieving(Stretch piece, Run span, std::size_t passes) const {
    if (!view_.ascending() || span.bytes == piece.bytes || settings_.sieving == Choice::disable) return false;
    return settings_.sieving == Choice::enable ||
           passes * span.bytes < view_.runs_in(piece.bytes) * kBytesPerSystemCall;
  }

  // The piece's bytes in a row: in place, or else scratch space.
  std::byte* packed(Stretch piece, std::size_t done) {
    return memory_.layout ? packed_.reserve_for({view_.offset_of(piece.position), piece.bytes}) : memory_.base + done;
  }
  static std::intptr_t file_origin(const std::byte* window, Run span) {
    return reinterpret_cast<std::intptr_t>(window) - span.offset;
  }

  std::size_t read(Stretch piece, std::size_t done) {
    std::byte* bytes = packed(piece, done);
    const Run span = view_.span_of(piece);
    std::size_t moved = 0;
    if (worth_sieving(piece, span, 1)) {
      std::byte* window = window_.reserve_for(span);
      moved = view_.within(piece, {span.offset, storage_.read(span, window)}).bytes;
      view_.pattern().pack(file_origin(window, span), piece.position, bytes, moved);
    } else {
      bool at_end = false;
      for_each_run(view_.pattern(), piece.position, piece.bytes, [&](Run run) {
        const std::size_t found = at_end ? 0 : storage_.read(run, bytes + moved);
        moved += found;
        at_end = found < run.bytes;
      });
    }
    if (memory_.layout) memory_.write(done, bytes, moved);
    return moved;
  }

  std::size_t write(Stretch piece, std::size_t done) {
    std::byte* bytes = packed(piece, done);
    if (memory_.layout) memory_.read(done, bytes, piece.bytes);
    const Run span = view_.span_of(piece);
    const bool sieve = worth_sieving(piece, span, 3);
    const Storage::Guard guard(storage_, span, sieve ? Storage::Need::sieve : Storage::Need::write);
    if (sieve && guard.allows_sieving()) {
      std::byte* window = window_.reserve_for(span);
      storage_.read_padded(span, window);
      view_.pattern().unpack(file_origin(window, span), piece.position, bytes, piece.bytes);
      storage_.write(span, window);
    } else {
      for_each_run(view_.pattern(), piece.position, piece.bytes, [&](Run run) {
        storage_.write(run, bytes);
        bytes += run.bytes;
      });
    }
    return piece.bytes;
  }

  Storage& storage_;
  const View& view_;
  const AccessSettings& settings_;
  Direction direction_;
  Stretch whole_;
  const channel::Buffer& memory_;
  Scratch packed_;
  Scratch window_;
};

}  // namespace

std::size_t transfer_alone(File& file, Direction direction, Stretch stretch, const channel::Buffer& memory) {
  if (stretch.bytes == 0) return 0;
  const bool reading = direction == Direction::read;
  const Run span = file.view.span_of(stretch);
  std::optional<Storage::Guard> atomicity;
  if (file.atomic) {
    file.check_locks_meet();
    atomicity.emplace(file.storage, span, reading ? Storage::Need::atomic_read : Storage::Need::atomic_write);
  }
  if (memory.layout || span.bytes != stretch.bytes || !file.view.ascending()) {
    return LoneTransfer(file, direction, stretch, memory).run();
  }
  if (reading) return file.storage.read(span, memory.base);
  const Storage::Guard guard(file.storage, span, Storage::Need::write);
  file.storage.write(span, memory.base);
  return stretch.bytes;
}

}  // namespace belay::mpi
