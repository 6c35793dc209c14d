// Error classes, codes and their texts.
//
// Belay's own codes are the bare classes, since many programs compare a result with MPI_ERR_TRUNCATE or the like. What
// went wrong in detail is kept for the newest error of each class, and MPI_Error_string adds it.
#pragma once

#include <string>
#include <string_view>

#include "mpi/core/callback.h"

namespace belay::mpi {

// MPI_ERR_UNKNOWN for a number that is no code.
int class_of_code(int code);
// "MPI_ERR_RANK", or for a code of the user's its number and text.
std::string name_of_code(int code);
void remember_detail(int code, std::string_view call, std::string_view detail);

// The attribute MPI_LASTUSEDCODE.
const AttributeValue& last_used_code();

}  // namespace belay::mpi
