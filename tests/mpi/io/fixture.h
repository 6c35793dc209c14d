#pragma once

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "mpi/suite.h"

// A folder of its own, which must be empty again at the end.
class Files : public testing::Test {
 protected:
  using Hint = std::pair<const char*, const char*>;

  void SetUp() override {
    char name[] = "/tmp/belay-io-XXXXXX";
    if (rank == 0) {
      ASSERT_NE(mkdtemp(name), nullptr);
    }
    OK(MPI_Bcast(name, sizeof name, MPI_CHAR, 0, MPI_COMM_WORLD));
    folder = name;
    path = folder + "/data";
  }

  void TearDown() override {
    if (file != MPI_FILE_NULL) {
      OK(MPI_File_close(&file));
    }
    OK(MPI_Barrier(MPI_COMM_WORLD));
    if (rank != 0) return;
    unlink(path.c_str());
    EXPECT_EQ(rmdir(folder.c_str()), 0);
  }

  void open(int mode = MPI_MODE_CREATE | MPI_MODE_RDWR, const std::vector<Hint>& hints = {},
            MPI_Comm comm = MPI_COMM_WORLD) {
    MPI_Info info = MPI_INFO_NULL;
    OK(MPI_Info_create(&info));
    for (const auto& [key, value] : hints) OK(MPI_Info_set(info, key, value));
    OK(MPI_File_open(comm, path.c_str(), mode, info, &file));
    OK(MPI_Info_free(&info));
  }

  // What the file holds once all ranks have got here, read without MPI.
  template <class T>
  std::vector<T> contents() const {
    MPI_Barrier(MPI_COMM_WORLD);
    std::vector<T> values;
    std::FILE* stream = std::fopen(path.c_str(), "rb");
    std::fseek(stream, 0, SEEK_END);
    values.resize(std::ftell(stream) / sizeof(T));
    std::rewind(stream);
    values.resize(std::fread(values.data(), sizeof(T), values.size(), stream));
    std::fclose(stream);
    MPI_Barrier(MPI_COMM_WORLD);
    return values;
  }

  // Takes `filetype` over.
  void set_view(MPI_Offset displacement, MPI_Datatype etype, MPI_Datatype filetype, const char* datarep = "native") {
    OK(MPI_Type_commit(&filetype));
    OK(MPI_File_set_view(file, displacement, etype, filetype, datarep, MPI_INFO_NULL));
    OK(MPI_Type_free(&filetype));
  }

  // One int out of every `period`.
  static MPI_Datatype every_nth_int(int period) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_resized(MPI_INT, 0, period * MPI_Aint{sizeof(int)}, &type);
    return type;
  }

  static int count_of(const MPI_Status& status, MPI_Datatype type) {
    int count = 0;
    MPI_Get_count(&status, type, &count);
    return count;
  }

  const int rank = suite::rank();
  const int size = suite::size();
  std::string folder;
  std::string path;
  MPI_File file = MPI_FILE_NULL;
};
