#include <gtest/gtest.h>

#include <cstdio>
#include <random>

#include "base/error.h"
#include "runtime/pmi/environment.h"
#include "runtime/pmi/library.h"
#include "runtime/pmi/pmi1.h"

namespace belay::runtime::pmi {
namespace {

// As MPICH reads a mapping.
std::vector<int> expand(const std::string& mapping, std::size_t size) {
  std::vector<int> pattern;
  int first = 0, nodes = 0, each = 0, used = 0;
  for (const char* at = mapping.c_str() + 7; std::sscanf(at, ",(%d,%d,%d)%n", &first, &nodes, &each, &used) == 3;
       at += used) {
    for (int node = first; node < first + nodes; ++node) pattern.insert(pattern.end(), each, node);
  }
  std::vector<int> placed;
  while (placed.size() < size) placed.push_back(pattern.at(placed.size() % pattern.size()));
  return placed;
}

TEST(ProcessMapping, IsShortForRegularLayouts) {
  std::vector<int> blocks, round_robin;
  for (int rank = 0; rank < 100000; ++rank) {
    blocks.push_back(rank / 64);
    round_robin.push_back(7 + rank % 999);
  }
  EXPECT_EQ(process_mapping(blocks), "(vector,(0,1562,64),(1562,1,32))");
  EXPECT_EQ(process_mapping(round_robin), "(vector,(0,999,1))");
  EXPECT_EQ(process_mapping({4, 4, 4}), "(vector,(0,1,3))");
}

TEST(ProcessMapping, KeepsEveryLayoutOrIsLeftOut) {
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    std::vector<int> hosts(1 + random() % 20);
    for (int& host : hosts) host = static_cast<int>(random() % 4);
    EXPECT_EQ(ranks_by_host(expand(process_mapping(hosts).value(), hosts.size())), ranks_by_host(hosts));
  }
  std::vector<int> scattered(1000);
  for (int& host : scattered) host = static_cast<int>(random() % 50);
  EXPECT_EQ(process_mapping(scattered), std::nullopt);
}

struct Host {
  explicit Host(int host)
      : server("world", {0, 0, 1}, host,
               {.reply = [this](int rank, const std::string& line) { last[rank] = line; },
                .hang_up = [this](int rank) { last[rank] = "closed"; },
                .barrier = [this](std::string blob) { news = std::move(blob); }}) {}

  std::string ask(int rank, std::string_view line) {
    last[rank].clear();
    server.on_input(rank, std::string(line) + "\n");
    return last[rank];
  }

  std::map<int, std::string> last;
  std::optional<std::string> news;
  Pmi1 server;
};

TEST(Pmi1, CarriesValuesToOtherHostsAtABarrier) {
  Host first(0), second(1);
  first.ask(1, "cmd=put kvsname=world key=card value=a b key=c");
  EXPECT_EQ(second.ask(2, "cmd=get kvsname=world key=card"), "cmd=get_result rc=-1 msg=not_found value=unknown\n");
  EXPECT_EQ(first.ask(0, "cmd=barrier_in"), "");
  EXPECT_FALSE(first.news);
  first.ask(1, "cmd=barrier_in");
  second.ask(2, "cmd=barrier_in");
  for (Host* host : {&first, &second}) host->server.leave_barrier({second.news.value(), first.news.value()});
  EXPECT_EQ(first.last[0], "cmd=barrier_out\n");
  EXPECT_EQ(second.ask(2, "key=card  cmd=get"), "cmd=get_result rc=0 msg=success value=a b key=c\n");
}

TEST(Pmi1, HangsUpOnWhatItDoesNotKnow) {
  Host host(0);
  for (const char* line : {"cmd=abort exitcode=1", "mcmd=spawn", "", "cmd", "="})
    EXPECT_EQ(host.ask(0, line), "closed");
}

TEST(Pmi1, PutsEachRanksPiecesTogether) {
  Host host(0);
  host.server.on_input(0, "cmd=get_app");
  host.server.on_input(1, "cmd=finalize\ncmd=get_universe");
  EXPECT_EQ(host.last[1], "cmd=finalize_ack rc=0\n");
  EXPECT_EQ(host.ask(0, "num"), "cmd=appnum appnum=0 rc=0\n");
  EXPECT_EQ(host.ask(1, "_size"), "cmd=universe_size size=3 rc=0\n");
}

TEST(Pmi1, TakesTheLongestLineAndRefusesALongerOneBeforeItEnds) {
  Host host(0);
  std::string line = "cmd=put key=k value=";
  line.resize(4095, 'v');
  EXPECT_EQ(host.ask(1, line), "cmd=put_result rc=0 msg=success\n");
  try {
    host.server.on_input(1, line + "v");
    FAIL();
  } catch (const Failure& failure) {
    EXPECT_TRUE(std::string_view(failure.what())
                    .starts_with("the MPI library of rank 1 sent a line of PMI-1 past the limit of 4096 bytes"));
  }
  EXPECT_EQ(host.last[1], "closed");
}

TEST(BackendEnvironment, EnforcesSafetyAndRespectsChoices) {
  const Environment made =
      backend_environment({"UCX_RCACHE_ENABLE=y", "OMPI_MCA_btl=self,tcp", "PMI_FD=5", "PMIX_RANK=3", "HOME=/home/a"},
                          {.family = Family::kOpenMpi}, {.one_host = true});
  EXPECT_EQ(value_of(made, "UCX_RCACHE_ENABLE"), "n");
  EXPECT_EQ(value_of(made, "OMPI_MCA_btl"), "self,tcp");
  EXPECT_EQ(value_of(made, "HOME"), "/home/a");
  EXPECT_FALSE(value_of(made, "PMI_FD") || value_of(made, "PMIX_RANK"));
}

TEST(BackendEnvironment, LeavesAFabricToTheLibrary) {
  const Environment made = backend_environment({}, {.family = Family::kOpenMpi}, {.has_fabric = true});
  for (const char* name : {"OMPI_MCA_pml", "OMPI_MCA_btl", "UCX_TLS", "HWLOC_COMPONENTS"}) {
    EXPECT_FALSE(value_of(made, name)) << name;
  }
}

TEST(BackendEnvironment, PrefersLibfabricOnlyOverSockets) {
  const Library both{.has_ucx_and_libfabric = true};
  EXPECT_EQ(value_of(backend_environment({}, both, {}), "MPIR_CVAR_CH4_NETMOD"), "ofi");
  EXPECT_FALSE(value_of(backend_environment({}, both, {.has_fabric = true}), "MPIR_CVAR_CH4_NETMOD"));
  EXPECT_FALSE(value_of(backend_environment({}, {}, {}), "MPIR_CVAR_CH4_NETMOD"));
}

std::string refusal(const std::string& choice) {
  try {
    return "found " + find_library(choice, {}).path;
  } catch (const Failure& failure) {
    return failure.what();
  }
}

TEST(FindLibrary, TellsTheFamiliesApart) {
  const Library mpich = find_library("MPICH", {"LD_LIBRARY_PATH=::/missing"});
  EXPECT_EQ(mpich.family, Family::kMpich);
  EXPECT_EQ(find_library(mpich.path, {}).path, mpich.path);
  EXPECT_EQ(find_library("openmpi", {}).protocol, Protocol::kPmix);
}

TEST(FindLibrary, NamesWhatIsWrong) {
  EXPECT_TRUE(refusal("mpch").starts_with("there is no MPI library mpch; --mpi takes"));
  EXPECT_TRUE(refusal("/etc").starts_with("there is no MPI library (other than Belay's own) in /etc"));
  EXPECT_TRUE(refusal("/etc/passwd").starts_with("/etc/passwd is not a 64-bit shared library"));
  EXPECT_TRUE(refusal("/bin/sh").starts_with("/bin/sh is not an MPI library"));
}

}  // namespace
}  // namespace belay::runtime::pmi
