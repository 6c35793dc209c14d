// The ways in which MPI calls take and return strings.
#pragma once

#include <string>
#include <string_view>

namespace belay::mpi {

// Into a buffer of `capacity` bytes, cut to fit. `length` gets the number of characters stored.
void return_text(std::string_view text, char* buffer, int capacity, int* length);

// Into a buffer of `*size` bytes, cut to fit; of none, if that is 0. `*size` gets the bytes that all of it needs.
void return_sized_text(std::string_view text, char* buffer, int* size);

// The argument of MPI_X_set_name, cut to MPI_MAX_OBJECT_NAME and without trailing blanks.
std::string object_name(const char* name);

bool equal_ignoring_case(std::string_view a, std::string_view b);

}  // namespace belay::mpi
