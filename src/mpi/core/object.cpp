#include "mpi/core/object.h"

#include <mpi.h>

#include <algorithm>

#include "mpi/core/error.h"

namespace belay::mpi {
namespace {

// The skins keep the bits above for themselves.
constexpr std::uintptr_t kMostHandles = 1 << 26;

struct KindFacts {
  const char* noun;
  int error_class;
};

// In the order of Kind.
constexpr KindFacts kKindFacts[] = {
    {"communicator", MPI_ERR_COMM}, {"datatype", MPI_ERR_TYPE}, {"error handler", MPI_ERR_ERRHANDLER},
    {"file", MPI_ERR_FILE},         {"group", MPI_ERR_GROUP},   {"info object", MPI_ERR_INFO},
    {"message", MPI_ERR_REQUEST},   {"operation", MPI_ERR_OP},  {"request", MPI_ERR_REQUEST},
    {"session", MPI_ERR_SESSION},   {"window", MPI_ERR_WIN},    {"tool handle", MPI_ERR_ARG},
};

}  // namespace

[[gnu::noinline]] void Handles::grow() {
  const std::uintptr_t size = size_ == 0 ? Object::kFirstUserName + 512 : std::min(2 * size_, kMostHandles);
  if (size == size_) error(MPI_ERR_NO_MEM, "the program holds {} MPI handles, which is the limit; free some", size);
  auto* objects = new Object*[size]();
  std::copy_n(objects_, size_, objects);
  delete[] std::exchange(objects_, objects);
  delete[] std::exchange(spare_names_, new int[size - Object::kFirstUserName]);
  const std::uintptr_t first_new = std::max<std::uintptr_t>(size_, Object::kFirstUserName);
  for (std::uintptr_t name = size; name-- > first_new;) spare_names_[spare_count_++] = static_cast<int>(name);
  size_ = size;
}

void Handles::predefine(Object& object, std::uintptr_t name) {
  if (size_ == 0) grow();
  objects_[name] = &object;
  if (object.name_ == 0) object.name_ = static_cast<int>(name);
  object.retain();
}

void bad_handle(Kind kind, std::uintptr_t name) {
  const KindFacts& facts = kKindFacts[static_cast<int>(kind)];
  if (const Object* other = handles.find(name)) {
    error(facts.error_class, "the {} is in fact a handle of another kind: {}", facts.noun,
          kKindFacts[static_cast<int>(other->kind())].noun);
  }
  if (name < Object::kFirstUserName) error(facts.error_class, "the {} is null or not valid", facts.noun);
  error(facts.error_class, "the {} has been freed, or was never made", facts.noun);
}

}  // namespace belay::mpi
