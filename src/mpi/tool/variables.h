// What the tool interface shows: the settings of the job as this rank sees them, and the channel's counters. The
// launcher fixes the settings, so none can be written.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "mpi/core/process.h"

namespace belay::mpi::tool {

enum class Category : std::uint8_t { job, messages, recovery };

struct CategoryRow {
  const char* name;
  const char* description;
};

// An int, or text if it has that reader.
struct ControlVariable {
  const char* name;
  const char* description;
  Category category;
  int (*number)();
  std::string (*text)() = nullptr;
};

struct PerformanceVariable {
  const char* name;
  const char* description;
  Category category;
  int variable_class;
  std::uint64_t Counters::*counter;
};

std::span<const CategoryRow> categories();
std::span<const ControlVariable> control_variables();
std::span<const PerformanceVariable> performance_variables();

// Calls to MPI_T_init_thread that MPI_T_finalize has yet to match.
inline constinit int users = 0;

// The tool interface's way to return a string: either pointer may be null.
void return_name(std::string_view text, char* buffer, int* length);

template <class T, class Value>
void return_if_wanted(T* place, Value value) {
  if (place) *place = static_cast<T>(value);
}

// MPI_SUCCESS, or the code for a call that may not go on.
inline int check_pointer(const void* pointer) {
  return users == 0 ? MPI_T_ERR_NOT_INITIALIZED : pointer ? MPI_SUCCESS : MPI_T_ERR_INVALID;
}
inline int check_index(int index, std::size_t count) {
  return users == 0                                              ? MPI_T_ERR_NOT_INITIALIZED
         : index >= 0 && static_cast<std::size_t>(index) < count ? MPI_SUCCESS
                                                                 : MPI_T_ERR_INVALID_INDEX;
}

inline int return_count(std::size_t count, int* place) {
  if (const int code = check_pointer(place)) return code;
  *place = static_cast<int>(count);
  return MPI_SUCCESS;
}

template <class Row>
int find_index(std::span<const Row> rows, const char* name, int* index) {
  if (const int code = check_pointer(name ? index : nullptr)) return code;
  for (std::size_t row = 0; row < rows.size(); ++row)
    if (std::string_view(rows[row].name) == name) return return_count(row, index);
  return MPI_T_ERR_INVALID_NAME;
}

}  // namespace belay::mpi::tool
