#include "runtime/launch/hosts/hosts.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "base/error.h"
#include "runtime/launch/hosts/placement.h"
#include "runtime/launch/hosts/slurm.h"
#include "runtime/launch/system/process.h"
#include "runtime/launch/system/text.h"

namespace belay::launch {
namespace {

using Hosts = std::vector<Host>;

std::string refusal_of(std::string_view hostfile) {
  try {
    parse_hostfile(hostfile, "hosts.txt");
  } catch (const Failure& failure) {
    return failure.what();
  }
  return "";
}

TEST(Hostfile, ReadsBothSyntaxes) {
  EXPECT_EQ(parse_hostfile("a:2 user=ann binding=core\nb\n", ""), (Hosts{{"a", 2, "ann"}, {"b", 1}}));
  EXPECT_EQ(parse_hostfile("ann@a slots=2 max_slots=8\nb cpu=3 port=2222\nc max-slots=4", ""),
            (Hosts{{"a", 2, "ann"}, {"b", 3, "", 2222}, {"c", 4}}));
}

TEST(Hostfile, ReadsAsPeopleTypeIt) {
  for (const char* text : {"a:2\r\nb:3\r\n", "a:2\rb:3", "\uFEFFa:2\nb:3", "# hosts\n\n\ta\tslots=2 # big\n \nb 3",
                           "a SLOTS = 2\nb : 3", "a\nb\nA\nb:2\n", "a:2, b:3"}) {
    EXPECT_EQ(parse_hostfile(text, ""), (Hosts{{"a", 2}, {"b", 3}})) << text;
  }
}

TEST(Hostfile, NamesTheLineOfAFault) {
  EXPECT_EQ(refusal_of("a\r\n\r\nb slots=two"),
            "hosts.txt, line 3: slots is 'two'; give a whole number from 1 to 1048576");
  for (const char* text : {"a:0", "a:-1", "a:99999999999", "a b", "a slot=2", "-oProxyCommand=x", "a;b", "$(x)", ":2",
                           "n[1-", "n[3-1]", "n[]", "n[0-2000000000]", "n[0-9999][0-9999]", "@a", "a port=70000"}) {
    EXPECT_TRUE(refusal_of(text).starts_with("hosts.txt, line 1: ")) << text;
  }
  EXPECT_NE(refusal_of("# nothing\n").find("names no host"), std::string::npos);
  EXPECT_NE(refusal_of({"\xFF\xFEn\0", 4}).find("save it as UTF-8"), std::string::npos);
}

TEST(Hostfile, GivesSoundHostsOrRefuses) {
  EXPECT_TRUE(rc::check([] {
    const auto piece =
        rc::gen::element<std::string>("a", "n1", ":", "2", " ", "\n", "[", "]", "-", ",", "@", "slots=", "#", "'");
    std::string text;
    for (const std::string& next : *rc::gen::resize(12, rc::gen::container<std::vector<std::string>>(piece)))
      text += next;
    if (!refusal_of(text).empty()) return;
    for (const Host& host : parse_hostfile(text, "")) {
      RC_ASSERT(host.slots >= 1 && !host.name.empty() && host.name[0] != '-');
      RC_ASSERT(host.name.find_first_of(" \n[],@#'=") == std::string::npos);
    }
  }));
}

TEST(HostList, ExpandsRangesAndKeepsIpv6Whole) {
  EXPECT_EQ(parse_host_list("n[08-10,3]:2,b"), (Hosts{{"n08", 2}, {"n09", 2}, {"n10", 2}, {"n3", 2}, {"b", 1}}));
  EXPECT_EQ(expand_names("r[1-2]n[1-2]"), (std::vector<std::string>{"r1n1", "r1n2", "r2n1", "r2n2"}));
  EXPECT_EQ(parse_host_list("fd00::1,[fd00::2]:4"), (Hosts{{"fd00::1", 1}, {"fd00::2", 4}}));
}

TEST(SlurmHosts, FollowTheRunLengthCounts) {
  EXPECT_EQ(parse_slurm_hosts("n[1-3],big", "2(x3),8"), (Hosts{{"n1", 2}, {"n2", 2}, {"n3", 2}, {"big", 8}}));
  EXPECT_THROW(parse_slurm_hosts("n[1-3]", "2(x2)"), Failure);
  EXPECT_THROW(parse_slurm_hosts("n[1-3]", "2(x4)"), Failure);
}

TEST(ShellQuote, KeepsAnyTextAsItIs) {
  const std::string text = "a 'b' \"c\" $(d) `e` \\ ! * ; \n\t~";
  EXPECT_EQ(run_to_end({.words = {"sh", "-c", "printf %s " + shell_quote(text)}}, std::chrono::minutes(1)).output,
            text);
}

TEST(Placement, FillsSlotsAndWrapsRound) {
  const Hosts hosts{{"a", 2}, {"b", 1}, {"c", 2}};
  EXPECT_EQ(place(hosts, 3), (Placement{0, 0, 1}));
  EXPECT_EQ(place(hosts, 8), (Placement{0, 0, 1, 2, 2, 0, 0, 1}));
  EXPECT_EQ(place(hosts, 4, 1), (Placement{0, 1, 2, 0}));
  EXPECT_EQ(total_slots(hosts), 5);
}

TEST(Placement, KeepsSetsTogether) {
  EXPECT_TRUE(rc::check([] {
    const int ranks = *rc::gen::inRange(1, 30);
    const auto set =
        rc::gen::resize(4, rc::gen::container<std::vector<int>>(rc::gen::resize(100, rc::gen::inRange(0, ranks))));
    const Together together = *rc::gen::resize(6, rc::gen::container<Together>(set));
    const Placement placement = place({{"a", 2}, {"b", 1}, {"c", 3}}, ranks, 0, together);
    for (const std::vector<int>& sharers : together) {
      for (const int rank : sharers) RC_ASSERT(placement[rank] == placement[sharers[0]]);
    }
  }));
}

TEST(Placement, ReplacesALostHostByASpareAndThenByASurvivor) {
  const Hosts hosts{{"a", 2}, {"b", 2}, {"c", 4}, {"spare", 2}};
  EXPECT_EQ(replace_hosts(hosts, {0, 0, 1, 1, 2}, {0}), (Placement{3, 3, 1, 1, 2}));
  EXPECT_EQ(replace_hosts(hosts, {3, 3, 1, 1, 2}, {0, 1}), (Placement{3, 3, 2, 2, 2}));
  EXPECT_THROW(replace_hosts(hosts, {2}, {0, 1, 2, 3}), Failure);
}

}  // namespace
}  // namespace belay::launch
