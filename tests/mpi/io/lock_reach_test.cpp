#include "mpi/io/lock_reach.h"

#include <gtest/gtest.h>

namespace {

using belay::mpi::lock_reach_in;
using belay::mpi::LockReach;

TEST(LockReach, IsReadFromTheOptionsOfTheMount) {
  constexpr std::string_view kMounts =
      "40 25 0:5 / /home rw,relatime shared:1 - nfs4 head:/home rw,vers=4.2,local_lock=none,addr=10.0.0.1\n"
      "41 25 0:52 / /old rw - nfs head:/old rw,vers=3,nolock,local_lock=all\n"
      "42 25 0:53 / /nolock rw - nfs head:/nolock rw,vers=3,local_lock=flock\n"
      "43 25 812:7 / /scratch rw - lustre 10.0.0.2@o2ib:/fs rw,flock,lazystatfs\n"
      "44 25 812:8 / /fast rw - lustre 10.0.0.2@o2ib:/fast rw,localflock\n";
  for (const char* device : {"0:5", "0:53", "812:7"}) EXPECT_EQ(lock_reach_in(kMounts, device), LockReach::all_hosts);
  for (const char* device : {"0:52", "812:8"}) EXPECT_EQ(lock_reach_in(kMounts, device), LockReach::one_host);
  EXPECT_EQ(lock_reach_in(kMounts, "12:8"), LockReach::unknown);
}

}  // namespace
