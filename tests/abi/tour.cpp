// Uses the C++ bindings of MPI-2, which MPICH and Open MPI 4 still ship.
#include <mpi.h>

#include <cstdio>
#include <cstdlib>

#define CHECK(condition) \
  ((condition) ? void() : (std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition), std::exit(1)))

namespace {

int deleted_from_size = 0;
int handled_class = MPI::SUCCESS;

void add(const void* in, void* inout, int count, const MPI::Datatype& type) {
  CHECK(type == MPI::INT && type.Get_size() == sizeof(int));
  for (int i = 0; i < count; ++i) static_cast<int*>(inout)[i] += static_cast<const int*>(in)[i];
}

int copy(const MPI::Comm&, int, void*, void* in, void* out, bool& keep) {
  *static_cast<void**>(out) = in;
  keep = true;
  return MPI::SUCCESS;
}

int remove(MPI::Comm& comm, int, void* value, void*) {
  *static_cast<int*>(value) += comm.Get_size();
  return MPI::SUCCESS;
}

void remember(MPI::Comm& comm, int* code, ...) {
  if (comm == MPI::COMM_WORLD) handled_class = MPI::Get_error_class(*code);
}

// Through the vtable of a predefined object.
[[gnu::noipa]] int size_of(const MPI::Comm& comm) { return comm.Get_size(); }

}  // namespace

int main(int argc, char** argv) {
  MPI::Init(argc, argv);
  const int size = size_of(MPI::COMM_WORLD);

  MPI::Op op;
  op.Init(add, true);
  int sum = 1;
  MPI::COMM_WORLD.Allreduce(MPI::IN_PLACE, &sum, 1, MPI::INT, op);
  op.Free();
  CHECK(sum == size && op == MPI::OP_NULL);

  MPI::Datatype pair = MPI::DOUBLE.Create_contiguous(2);
  CHECK(pair.Get_size() == 2 * sizeof(double));
  pair.Free();

  MPI::Intracomm first = MPI::COMM_WORLD.Dup();
  first.Set_attr(MPI::Comm::Create_keyval(copy, remove, nullptr), &deleted_from_size);
  MPI::Intracomm second = first.Dup();
  first.Free();
  second.Free();
  CHECK(deleted_from_size == 2 * size);

  MPI::COMM_WORLD.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
  int caught_class = MPI::SUCCESS;
  try {
    MPI::COMM_WORLD.Bcast(&sum, 1, MPI::INT, size);
  } catch (MPI::Exception& exception) {
    caught_class = exception.Get_error_class();
  }
  CHECK(caught_class == MPI::ERR_ROOT);

  MPI::COMM_WORLD.Set_errhandler(MPI::Comm::Create_errhandler(remember));
  MPI::COMM_WORLD.Call_errhandler(MPI::ERR_TOPOLOGY);
  CHECK(handled_class == MPI::ERR_TOPOLOGY);

  if (MPI::COMM_WORLD.Get_rank() == 0) std::printf("toured on %d ranks\n", size);
  MPI::Finalize();
}
