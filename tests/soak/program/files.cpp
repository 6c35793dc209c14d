// Plain files and MPI files in the working directory. Each operation first checks what earlier ones left, which a
// roll-back must have kept in step with the rank's memory.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <string>
#include <utility>

#include "buffer.h"
#include "operations.h"

namespace soak {
namespace {

constexpr int kLongestFile = 600'000;

std::FILE* journal = nullptr;
Bytes table;
std::map<std::string, Bytes> named_files;
MPI_File common_file = MPI_FILE_NULL;
Bytes common_bytes;

std::string own_name(const std::string& stem) { return stem + "." + std::to_string(world_rank()); }

void expect_file(Step& step, const std::string& name, const Bytes& wanted) {
  Bytes got(wanted.size() + 1);
  const int file = open(name.c_str(), O_RDONLY);
  step.expect(file >= 0, "a file is missing");
  got.resize(std::max<ssize_t>(read(file, got.data(), got.size()), 0));
  close(file);
  step.expect_bytes(got, wanted, "a file holds other bytes than were written");
}

void overlay(Bytes& model, std::size_t offset, std::span<const unsigned char> bytes) {
  if (bytes.empty()) return;
  model.resize(std::max(model.size(), offset + bytes.size()));
  std::ranges::copy(bytes, &model[offset]);
}

MPI_File open_mpi_file(MPI_Comm comm, const std::string& name, int mode) {
  MPI_File file = MPI_FILE_NULL;
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  MPI_File_open(comm, name.c_str(), MPI_MODE_CREATE | mode, MPI_INFO_NULL, &file);
  return file;
}

// The ranks' blocks take turns in the file.
void write_interleaved(Step& step) {
  const int block = 1 + step.shared.length(20'000);
  const int blocks = 1 + step.shared.below(std::min(200, 60'000 / block));
  const int start = step.shared.below(kLongestFile / 2);
  MPI_Datatype view = MPI_DATATYPE_NULL;
  MPI_Type_vector(blocks, block, block * step.size, MPI_BYTE, &view);
  MPI_Type_commit(&view);
  MPI_File_set_view(common_file, start + step.rank * block, MPI_BYTE, view, "native", MPI_INFO_NULL);
  MPI_Type_free(&view);
  Buffer out(blocks * block, step.own);
  out.fill(step.key(step.rank));
  step.dawdle();
  MPI_Request request = MPI_REQUEST_NULL;
  switch (step.shared.below(4)) {
    case 0: MPI_File_write(common_file, out.data(), out.count, out.type, MPI_STATUS_IGNORE); break;
    case 1:
      MPI_File_iwrite_all(common_file, out.data(), out.count, out.type, &request);
      step.complete(request);
      break;
    default: MPI_File_write_all(common_file, out.data(), out.count, out.type, MPI_STATUS_IGNORE);
  }
  for (int rank = 0; rank < step.size; ++rank) {
    const Bytes bytes = pattern(step.key(rank), out.length);
    for (int index = 0; index < blocks; ++index) {
      overlay(common_bytes, start + (index * step.size + rank) * block, std::span(bytes).subspan(index * block, block));
    }
  }
}

// The records are all alike where their order is open.
void write_by_shared_pointer(Step& step) {
  const int length = step.shared.length(20'000);
  const int start = step.shared.below(kLongestFile / 2);
  const bool ordered = step.shared.one_in(2);
  const auto record = [&](int rank) { return pattern(step.key(ordered ? rank : 0), length); };
  MPI_File_seek_shared(common_file, start, MPI_SEEK_SET);
  step.dawdle();
  const auto write = ordered ? MPI_File_write_ordered : MPI_File_write_shared;
  write(common_file, record(step.rank).data(), length, MPI_BYTE, MPI_STATUS_IGNORE);
  for (int rank = 0; rank < step.size; ++rank) overlay(common_bytes, start + rank * length, record(rank));
}

void settle_common_file(Step& step) {
  MPI_File_sync(common_file);
  MPI_Barrier(step.comm);
  MPI_File_sync(common_file);
}

}  // namespace

void append_to_file(Step& step) {
  if (!journal) journal = std::fopen(own_name("journal").c_str(), "a");
  step.expect(journal != nullptr, "the journal cannot be opened");
  const Bytes bytes = pattern(step.key(step.rank), step.own.length(10'000));
  std::fwrite(bytes.data(), 1, bytes.size(), journal);
  if (step.own.one_in(2)) std::fflush(journal);
  step.fold(std::ftell(journal));
  if (step.own.one_in(5)) std::fclose(std::exchange(journal, nullptr));
}

void overwrite_file(Step& step) {
  const std::string name = own_name("table");
  const int file = open(name.c_str(), O_RDWR | O_CREAT, 0600);
  expect_file(step, name, table);
  const Bytes bytes = pattern(step.key(step.rank), 1 + step.own.length(100'000));
  const int offset = step.own.below(kLongestFile);
  const int way = step.own.below(5);
  step.dawdle();
  if (way == 0) {
    table.resize(offset);
    step.expect(ftruncate(file, offset) == 0, "a file cannot be cut");
  } else if (way == 1 && offset + bytes.size() <= table.size()) {
    void* mapped = mmap(nullptr, table.size(), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    step.expect(mapped != MAP_FAILED, "a file cannot be mapped");
    step.dawdle();
    std::ranges::copy(bytes, static_cast<unsigned char*>(mapped) + offset);
    munmap(mapped, table.size());
  } else {
    step.expect(pwrite(file, bytes.data(), bytes.size(), offset) == std::ssize(bytes), "a file cannot be written");
  }
  if (way != 0) overlay(table, offset, bytes);
  close(file);
}

void rename_files(Step& step) {
  const std::string folder = own_name("results");
  if (named_files.empty()) step.expect(mkdir(folder.c_str(), 0700) == 0, "a folder that was not made yet exists");
  for (const auto& [name, bytes] : named_files) expect_file(step, name, bytes);
  const std::string name = folder + "/" + std::to_string(step.own.below(3));
  if (named_files.contains(name) && step.own.one_in(2)) {
    step.expect(unlink(name.c_str()) == 0, "a file cannot be removed");
    named_files.erase(name);
    if (named_files.empty()) step.expect(rmdir(folder.c_str()) == 0, "a folder holds more than was put there");
    return;
  }
  const std::string draft = own_name("draft");
  const Bytes& bytes = named_files[name] = pattern(step.key(step.rank), step.own.length(50'000));
  const int file = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0600);
  step.expect(file >= 0, "a file that was not made yet exists");
  step.expect(write(file, bytes.data(), bytes.size()) == std::ssize(bytes), "a file cannot be written");
  step.dawdle();
  close(file);
  step.expect(rename(draft.c_str(), name.c_str()) == 0, "a file cannot be renamed");
}

// The driver's input is the numbers from 0 up, a line each.
void read_input(Step& step) {
  static long expected = 0;
  long number = 0;
  for (int left = world_rank() == 0 ? step.own.length(2000) : 0; left > 0 && std::scanf("%ld", &number) == 1; --left) {
    step.expect(number == expected++, "some input was lost or doubled");
  }
  step.fold(expected);
}

void own_mpi_file(Step& step) {
  const int mode = MPI_MODE_RDWR | (step.own.one_in(3) ? MPI_MODE_DELETE_ON_CLOSE : 0);
  MPI_File file = open_mpi_file(MPI_COMM_SELF, own_name("scratch"), mode);
  MPI_Offset size = 0;
  MPI_File_get_size(file, &size);
  step.fold(size);
  Buffer out(step.own.length(100'000), step.own);
  Buffer in(out.length, step.own);
  out.fill(step.key(step.rank));
  MPI_File_write_at(file, size / 2, out.data(), out.count, out.type, MPI_STATUS_IGNORE);
  step.dawdle();
  MPI_File_read_at(file, size / 2, in.data(), in.count, in.type, MPI_STATUS_IGNORE);
  in.check(step, step.key(step.rank));
  MPI_File_close(&file);
}

void shared_mpi_file(Step& step) {
  if (common_file == MPI_FILE_NULL) common_file = open_mpi_file(step.comm, "common", MPI_MODE_RDWR);
  MPI_File_set_view(common_file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
  const std::size_t share = common_bytes.size() / step.size;
  Bytes got(share);
  MPI_File_read_at_all(common_file, step.rank * share, got.data(), static_cast<int>(share), MPI_BYTE,
                       MPI_STATUS_IGNORE);
  step.expect_bytes(got, std::span(common_bytes).subspan(step.rank * share, share), "a shared file is wrong");
  settle_common_file(step);
  step.shared.one_in(3) ? write_by_shared_pointer(step) : write_interleaved(step);
  settle_common_file(step);
  if (step.shared.one_in(4)) MPI_File_close(&common_file);
}

void finish_files() {
  if (journal) std::fclose(journal);
  if (common_file != MPI_FILE_NULL) MPI_File_close(&common_file);
}

}  // namespace soak
