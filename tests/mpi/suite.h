// For GoogleTest cases that every rank of a job runs together. MPI is initialised with MPI_THREAD_MULTIPLE, errors
// return, and a barrier follows each case. A failure in any rank aborts the job.
#pragma once

#include <gtest/gtest.h>
#include <mpi.h>

namespace suite {

int rank(MPI_Comm comm = MPI_COMM_WORLD);
int size(MPI_Comm comm = MPI_COMM_WORLD);
int error_class(int code);

}  // namespace suite

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define OK(call) ASSERT_EQ(call, MPI_SUCCESS)
