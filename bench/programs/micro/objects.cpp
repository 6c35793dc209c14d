// Cases for communicators and files.

#include "micro.h"

namespace micro {
namespace {

// A library may put work off until a communicator's first message, so each gets one.
void use_and_free(MPI_Comm comm, int expected_size) {
  int members = 1;
  MPI_Allreduce(MPI_IN_PLACE, &members, 1, MPI_INT, MPI_SUM, comm);
  expect(members == expected_size);
  MPI_Comm_free(&comm);
}

// While `others` more are alive.
double duplicate(int others) {
  std::vector<MPI_Comm> alive(others);
  for (MPI_Comm& comm : alive) MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  const double seconds = time_steps([](long /*step*/) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    use_and_free(comm, ranks);
  });
  for (MPI_Comm& comm : alive) MPI_Comm_free(&comm);
  return seconds;
}

double split(int /*size*/) {
  return time_steps([](long /*step*/) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm);
    use_and_free(comm, ranks);
  });
}

double grid(int /*size*/) {
  return time_steps([](long /*step*/) {
    const int periodic = 1;
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Cart_create(MPI_COMM_WORLD, 1, &ranks, &periodic, 0, &comm);
    use_and_free(comm, ranks);
  });
}

// Each rank writes its `bytes` and reads them back. In the file the ranks take turns, `run` bytes at a time.
double write_and_read(int bytes, int run, bool collective) {
  MPI_File file = MPI_FILE_NULL;
  const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
  expect(MPI_File_open(MPI_COMM_WORLD, "micro.data", mode, MPI_INFO_NULL, &file) == MPI_SUCCESS);
  MPI_Datatype share = MPI_DATATYPE_NULL;
  MPI_Type_vector(bytes / run, run, run * ranks, MPI_BYTE, &share);
  MPI_Type_commit(&share);
  MPI_File_set_view(file, MPI_Offset{run} * rank, MPI_BYTE, share, "native", MPI_INFO_NULL);

  const Payload out(bytes), in(bytes);
  const auto write = collective ? MPI_File_write_at_all : MPI_File_write_at;
  const auto read = collective ? MPI_File_read_at_all : MPI_File_read_at;
  const double seconds = time_steps([&](long step) {
    out.write(stamp(step, rank));
    write(file, 0, out.data(), bytes, MPI_BYTE, MPI_STATUS_IGNORE);
    read(file, 0, in.data(), bytes, MPI_BYTE, MPI_STATUS_IGNORE);
    in.check(stamp(step, rank));
  });
  MPI_File_close(&file);
  MPI_Type_free(&share);
  return seconds;
}

double file_independent(int bytes) { return write_and_read(bytes, bytes, false); }
double file_collective(int bytes) { return write_and_read(bytes, bytes, true); }
double file_strided(int bytes) { return write_and_read(bytes, 256, true); }

}  // namespace

std::vector<Case> object_cases() {
  return {{"comm-dup", duplicate},
          {"comm-split", split},
          {"comm-cart", grid},
          {"file-independent", file_independent},
          {"file-collective", file_collective},
          {"file-strided", file_strided}};
}

}  // namespace micro
