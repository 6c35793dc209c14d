#include <algorithm>
#include <numeric>

#include "mpi/io/fixture.h"

namespace {

using suite::error_class;

TEST_F(Files, ThatCannotBeOpenedGiveTheRightClassInAllRanks) {
  const auto attempt = [&](const std::string& name, int mode) {
    return error_class(MPI_File_open(MPI_COMM_WORLD, name.c_str(), mode, MPI_INFO_NULL, &file));
  };
  EXPECT_EQ(attempt(path, MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
  EXPECT_EQ(attempt(path, MPI_MODE_RDONLY | MPI_MODE_CREATE), MPI_ERR_AMODE);
  EXPECT_EQ(attempt(path, MPI_MODE_CREATE), MPI_ERR_AMODE);
  EXPECT_EQ(attempt(folder, MPI_MODE_RDONLY), MPI_ERR_BAD_FILE);
  EXPECT_EQ(error_class(MPI_File_delete(path.c_str(), MPI_INFO_NULL)), MPI_ERR_NO_SUCH_FILE);
  if (size > 1) {
    EXPECT_EQ(attempt(path, rank == 0 ? MPI_MODE_RDWR : MPI_MODE_RDONLY), MPI_ERR_NOT_SAME);
  }
  const int fresh = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY;
  ASSERT_EQ(attempt("ufs:" + path, fresh), MPI_SUCCESS);
  OK(MPI_File_close(&file));
  EXPECT_EQ(attempt(path, fresh), MPI_ERR_FILE_EXISTS);
  EXPECT_EQ(attempt(rank == size - 1 ? path + "-missing" : path, MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
}

TEST_F(Files, RefuseWhatTheirModeForbids) {
  int value = 0;
  open(MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL);
  EXPECT_EQ(error_class(MPI_File_read_shared(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE)), MPI_ERR_ACCESS);
  EXPECT_EQ(error_class(MPI_File_write(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE)), MPI_ERR_UNSUPPORTED_OPERATION);
  OK(MPI_File_close(&file));
  open(MPI_MODE_RDONLY);
  EXPECT_EQ(error_class(MPI_File_write(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE)), MPI_ERR_READ_ONLY);
  EXPECT_EQ(error_class(MPI_File_read_at(file, -1, &value, 1, MPI_INT, MPI_STATUS_IGNORE)), MPI_ERR_ARG);
  EXPECT_EQ(error_class(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "ebcdic", MPI_INFO_NULL)),
            MPI_ERR_UNSUPPORTED_DATAREP);
}

TEST_F(Files, ReportAFullDevice) {
  OK(MPI_File_open(MPI_COMM_SELF, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
  EXPECT_EQ(error_class(MPI_File_write(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE)), MPI_ERR_NO_SPACE);
}

// Each rank has a file of its own, so its locks are as lost on the others as those of a host that keeps them to itself.
TEST_F(Files, RefuseAtomicModeWhereLocksDoNotReachAllRanks) {
  if (size == 1) return;
  const std::string own = path + std::to_string(rank);
  OK(MPI_File_open(MPI_COMM_WORLD, own.c_str(), MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
  EXPECT_EQ(error_class(MPI_File_set_atomicity(file, 1)), MPI_ERR_UNSUPPORTED_OPERATION);
  int atomic = 1;
  OK(MPI_File_get_atomicity(file, &atomic));
  EXPECT_FALSE(atomic);
  OK(MPI_File_delete(own.c_str(), MPI_INFO_NULL));
}

TEST_F(Files, HaveOneSharedPointer) {
  constexpr int kEach = 50;
  open();
  OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
  for (int i = 0; i < kEach; ++i) {
    const int value = rank * kEach + i;
    OK(MPI_File_write_shared(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE));
  }
  const int last = size * kEach + rank;
  OK(MPI_File_write_ordered(file, &last, 1, MPI_INT, MPI_STATUS_IGNORE));
  std::vector<int> all = contents<int>();
  std::vector<int> wanted(size * (kEach + 1));
  std::iota(wanted.begin(), wanted.end(), 0);
  ASSERT_EQ(all.size(), wanted.size());
  std::sort(all.begin(), all.end() - size);
  EXPECT_EQ(all, wanted);

  OK(MPI_File_seek_shared(file, -size, MPI_SEEK_CUR));
  int read = 0;
  MPI_Status status;
  OK(MPI_File_read_ordered_begin(file, &read, 1, MPI_INT));
  OK(MPI_File_read_ordered_end(file, &read, &status));
  EXPECT_EQ(read, last);
  EXPECT_EQ(count_of(status, MPI_INT), 1);
  EXPECT_EQ(error_class(MPI_File_read_ordered_end(file, &read, &status)), MPI_ERR_IO);
}

TEST_F(Files, OpenedToAppendStartAtTheirEnd) {
  open();
  OK(MPI_File_preallocate(file, 12));
  OK(MPI_File_close(&file));
  open(MPI_MODE_WRONLY | MPI_MODE_APPEND);
  MPI_Offset individual = 0;
  MPI_Offset shared = 0;
  OK(MPI_File_get_position(file, &individual));
  OK(MPI_File_get_position_shared(file, &shared));
  EXPECT_EQ(individual, 12);
  EXPECT_EQ(shared, 12);
}

TEST_F(Files, TakeNonblockingCollectiveCallsInAnyOrderWithMessages) {
  open();
  set_view(rank * sizeof(int), MPI_INT, every_nth_int(size));
  const std::vector<int> own(300, rank);
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank > 0) {
    OK(MPI_Recv(nullptr, 0, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  }
  OK(MPI_File_iwrite_all(file, own.data(), 300, MPI_INT, &request));
  OK(MPI_Send(nullptr, 0, MPI_INT, rank + 1 < size ? rank + 1 : MPI_PROC_NULL, 0, MPI_COMM_WORLD));
  MPI_Status status;
  OK(MPI_Wait(&request, &status));
  EXPECT_EQ(count_of(status, MPI_INT), 300);
  const std::vector<int> all = contents<int>();
  for (int i = 0; i < 300 * size; ++i) ASSERT_EQ(all.at(i), i % size);
}

TEST_F(Files, InExternal32ScaleTheirViews) {
  open(MPI_MODE_CREATE | MPI_MODE_RDWR);
  MPI_Datatype column = MPI_DATATYPE_NULL;
  OK(MPI_Type_vector(2, 1, size, MPI_LONG, &column));
  set_view(rank * 4, MPI_LONG, column, "external32");
  const long own[] = {rank + 1, -1};
  OK(MPI_File_write_all(file, own, 2, MPI_LONG, MPI_STATUS_IGNORE));
  const std::vector<unsigned> all = contents<unsigned>();
  ASSERT_EQ(all.size(), 2U * size);
  EXPECT_EQ(all[rank], __builtin_bswap32(rank + 1));
  long read[2] = {};
  OK(MPI_File_read_at_all(file, 0, read, 2, MPI_LONG, MPI_STATUS_IGNORE));
  EXPECT_TRUE(std::ranges::equal(read, own));
}

// Stores each int as a short.
template <bool kWriting>
int convert_shorts(void* memory, MPI_Datatype /*type*/, int count, void* file, MPI_Offset position, void* /*state*/) {
  int* ints = static_cast<int*>(memory) + position;
  if (kWriting) std::copy_n(ints, count, static_cast<short*>(file));
  if (!kWriting) std::copy_n(static_cast<short*>(file), count, ints);
  return MPI_SUCCESS;
}

TEST_F(Files, UseARegisteredRepresentation) {
  MPI_Datarep_extent_function* extent = [](MPI_Datatype /*type*/, MPI_Aint* bytes, void* /*state*/) -> int {
    *bytes = sizeof(short);
    return MPI_SUCCESS;
  };
  const auto add = [&] {
    return error_class(
        MPI_Register_datarep(path.c_str(), convert_shorts<false>, convert_shorts<true>, extent, nullptr));
  };
  OK(add());
  EXPECT_EQ(add(), MPI_ERR_DUP_DATAREP);
  open();
  OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, path.c_str(), MPI_INFO_NULL));
  OK(MPI_File_write_at(file, rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
  EXPECT_EQ(contents<short>().at(rank), rank);
  std::vector<int> read(size + 1, -1);
  MPI_Status status;
  OK(MPI_File_read(file, read.data(), size + 1, MPI_INT, &status));
  EXPECT_EQ(count_of(status, MPI_INT), size);
  EXPECT_EQ(read[size - 1], size - 1);
  EXPECT_EQ(read[size], -1);
}

}  // namespace
