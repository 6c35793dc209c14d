#include "mpi/comm/context.h"

#include <fmt/core.h>
#include <mpi.h>

#include "mpi/comm/context_book.h"
#include "mpi/core/process.h"

namespace belay::mpi {
namespace {

ContextBook& context_book() {
  static constinit ContextBook* book = nullptr;
  if (!book) book = new ContextBook;
  return *book;
}

}  // namespace

std::uint64_t next_context_for(std::uint64_t identity, std::uint64_t parent) {
  // Counting down keeps these apart from the children of a communicator whose context is `identity`.
  return mix_context(identity, -context_book().count_use(parent, identity));
}

void claim_context(std::uint64_t context) {
  if (context_book().claim(context)) return;
  abort_job(MPI_ERR_INTERN,
            fmt::format("rank {}: two communicators have the same context by chance, and their messages could be mixed "
                        "up; to change all later contexts, duplicate the parent communicator once more",
                        process.rank));
}

void release_context(std::uint64_t context) { context_book().release(context); }

}  // namespace belay::mpi
