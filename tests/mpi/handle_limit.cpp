// The table of handles at its limit. So many real objects take gigabytes, so one stands in for all.
#include <gtest/gtest.h>
#include <mpi.h>

#include <memory>

#include "mpi/core/error.h"
#include "mpi/core/object.h"

namespace belay::mpi {
namespace {

TEST(Handles, AreRefusedAtTheStatedLimitUntilOneIsFreed) {
  Object first(Kind::info);
  Object other(Kind::info);
  first.retain();
  const int first_name = handles.publish(first);
  int made = 1;
  try {
    for (;; ++made) handles.publish(*std::construct_at(&other, Kind::info));
  } catch (const Error& error) {
    EXPECT_EQ(error.code, MPI_ERR_NO_MEM);
  }
  EXPECT_EQ(made, 67'104'768);
  handles.withdraw(first);
  EXPECT_EQ(handles.publish(other), first_name);
}

}  // namespace
}  // namespace belay::mpi
