#include "mpi/io/lock_reach.h"

#include <gtest/gtest.h>

namespace {

using belay::mpi::is_mounted_with_global_locks;
using belay::mpi::lock_reach_of_type;
using belay::mpi::LockReach;

TEST(LockReach, IsTrustedOnlyOnKnownFileSystems) {
  EXPECT_EQ(lock_reach_of_type(EXT4_SUPER_MAGIC), LockReach::all_hosts);
  EXPECT_EQ(lock_reach_of_type(NFS_SUPER_MAGIC), LockReach::as_mounted);
  for (const long type : {FUSE_SUPER_MAGIC, V9FS_MAGIC, AFS_FS_MAGIC, OCFS2_SUPER_MAGIC})
    EXPECT_EQ(lock_reach_of_type(type), LockReach::unknown);
}

TEST(LockReach, IsReadFromTheOptionsOfTheMount) {
  constexpr std::string_view kMounts =
      "40 25 0:5 / /home rw,relatime shared:1 - nfs4 head:/home rw,vers=4.2,local_lock=none,addr=10.0.0.1\n"
      "41 25 0:52 / /old rw - nfs head:/old rw,vers=3,nolock,local_lock=all\n"
      "42 25 0:53 / /nolock rw - nfs head:/nolock rw,vers=3,local_lock=flock\n"
      "43 25 812:7 / /scratch rw - lustre 10.0.0.2@o2ib:/fs rw,flock,lazystatfs\n"
      "44 25 812:8 / /fast rw - lustre 10.0.0.2@o2ib:/fast rw,localflock\n";
  for (const char* device : {"0:5", "0:53", "812:7"}) EXPECT_TRUE(is_mounted_with_global_locks(kMounts, device));
  for (const char* device : {"0:52", "812:8", "12:8"}) EXPECT_FALSE(is_mounted_with_global_locks(kMounts, device));
}

}  // namespace
