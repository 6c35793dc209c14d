#include "mpi/info/text.h"

#include <mpi.h>
#include <strings.h>

#include "mpi/core/error.h"

namespace belay::mpi {

void return_text(std::string_view text, char* buffer, int capacity, int* length) {
  if (!buffer) null_argument("the string to fill");
  int& stored = required(length, "resultlen");
  stored = static_cast<int>(text.copy(buffer, capacity - 1));
  buffer[stored] = '\0';
}

void return_sized_text(std::string_view text, char* buffer, int* size) {
  const int capacity = required(size, "the buffer's length");
  if (capacity < 0) error(MPI_ERR_ARG, "the buffer's length is {}", capacity);
  if (capacity > 0) return_text(text, buffer, capacity, size);
  *size = static_cast<int>(text.size()) + 1;
}

std::string object_name(const char* name) {
  if (!name) null_argument("the name");
  const std::string_view text = std::string_view(name).substr(0, MPI_MAX_OBJECT_NAME - 1);
  return std::string(text.substr(0, text.find_last_not_of(' ') + 1));
}

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return a.size() == b.size() && strncasecmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace belay::mpi
