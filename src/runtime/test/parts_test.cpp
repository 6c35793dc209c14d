#include <gtest/gtest.h>

#include <random>

#include "base/error.h"
#include "control/codec.h"
#include "runtime/coordinator/output.h"
#include "runtime/daemon/binding.h"
#include "runtime/protocol/schedule.h"
#include "store/record.h"

namespace belay::runtime {
namespace {

using std::chrono::hours, std::chrono::minutes, std::chrono::seconds;

struct Older {
  int number = 0;
  BELAY_FIELDS(number)
};
struct Newer {
  int number = 0;
  std::vector<Older> nested;
  std::optional<double> real = 1.5;
  BELAY_FIELDS(number, nested, real)
};

TEST(Codec, EitherSideMayBeTheNewerOne) {
  const auto older =
      control::decode<std::vector<Older>>(control::encode(std::vector<Newer>{{-7, {{1}, {2}}, 2.0}, {8}}));
  EXPECT_EQ(older.at(0).number, -7);
  EXPECT_EQ(older.at(1).number, 8);
  EXPECT_EQ(control::decode<Newer>(control::encode(Older{3})).real, 1.5);
  EXPECT_EQ(control::decode<Newer>(control::encode(Newer{.real = -2.0})).real, -2.0);
}

TEST(Codec, RefusesWhatDoesNotFit) {
  EXPECT_THROW(control::decode<std::int8_t>(control::encode(128)), Failure);
  EXPECT_THROW(control::decode<unsigned>(control::encode(-1)), Failure);
  EXPECT_THROW(control::decode<int>(control::encode(1) + "x"), Failure);
  EXPECT_THROW(control::decode<std::vector<int>>("\xdd\xff\xff\xff\xff"), Failure)
      << "four billion elements, and none there";
  EXPECT_THROW(control::decode<Older>(std::string(1'000'000, '\x91')), Failure);
}

TEST(Codec, SurvivesAnyDamage) {
  const std::string whole = encode_down(Order{3, {1, 3}, {4}, task::Prepare{.job = {{{{"a", "b"}, 2}}}, .name = "n"}});
  EXPECT_EQ(encode_down(decode_down(whole)), whole);
  for (std::size_t size = 0; size < whole.size(); ++size) EXPECT_THROW(decode_down(whole.substr(0, size)), Failure);
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    std::string damaged = whole;
    damaged[random() % damaged.size()] = static_cast<char>(random());
    try {
      decode_down(damaged);
    } catch (const Failure&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

TEST(Record, EveryBitIsUnderTheChecksum) {
  const std::string whole = store::seal("content");
  EXPECT_EQ(store::unseal(whole, "it"), "content");
  for (std::size_t bit = 0; bit < 8 * whole.size(); ++bit) {
    std::string flipped = whole;
    flipped[bit / 8] ^= static_cast<char>(1 << bit % 8);
    EXPECT_THROW(store::unseal(flipped, "it"), Failure);
    EXPECT_THROW(store::unseal(whole.substr(0, bit / 8), "it"), Failure);
  }
}

TEST(Output, AnyCutsAndRollbacksPrintTheTextOnce) {
  for (int seed = 0; seed < 2000; ++seed) {
    std::mt19937 random(seed);
    std::string text, printed;
    while (text.size() < 60) text += "ab\n"[random() % 3];
    const Stream stream = seed % 2 == 0 ? Stream::kOut : Stream::kErr;
    OutputMerger merger(1, false, [&](Stream, std::string_view bytes) { printed += bytes; });
    std::pair<std::size_t, OutputMerger::Marks> saved;
    for (std::size_t at = 0; at < text.size();) {
      const std::string piece = text.substr(at, 1 + random() % 8);
      merger.add(0, stream, piece);
      at += piece.size();
      if (random() % 3 == 0) merger.show_prompts();
      if (random() % 4 == 0) saved = {at, merger.marks(0)};
      if (random() % 4 != 0) continue;
      merger.rewind(0, saved.second);
      at = saved.first;
    }
    merger.show_unfinished();
    ASSERT_EQ(printed, text) << "seed " << seed;
  }
}

TEST(Output, LinesStayWholeAndARepeatedOneMayDiffer) {
  std::string printed;
  OutputMerger merger(2, true, [&](Stream, std::string_view bytes) { printed += bytes; });
  merger.add(0, Stream::kOut, "took ");
  merger.add(1, Stream::kOut, "one\ntwo\n");
  merger.show_prompts();
  merger.add(0, Stream::kOut, "9 s\n");
  merger.rewind(0, {});
  merger.hold(0, true);
  merger.add(0, Stream::kOut, "took 1000 s\nnew\n");
  EXPECT_EQ(printed, "[1] one\n[1] two\n[0] took 9 s\n");
  merger.hold(0, false);
  EXPECT_EQ(printed, "[1] one\n[1] two\n[0] took 9 s\n[0] new\n");
}

TEST(Output, AnotherLauncherKnowsThatSeveralRanksWrite) {
  std::string printed;
  OutputMerger merger(2, false, [&](Stream, std::string_view bytes) { printed += bytes; });
  for (const int rank : {0, 1}) merger.rewind(rank, {{{.lines = 1}, {}}});
  merger.add(1, Stream::kOut, "half");
  merger.show_prompts();
  merger.add(0, Stream::kOut, "whole\n");
  EXPECT_EQ(printed, "whole\n");
}

TEST(Output, ResultsAreShownAlthoughFewerLinesCameBeforeThem) {
  std::string printed;
  OutputMerger merger(1, false, [&](Stream, std::string_view bytes) { printed += bytes; });
  const std::string first = "9:59 step 1 on alpha\n0x1fe\nstep 2\nstep 3\nstep 4\nstep 5\n";
  merger.add(0, Stream::kOut, first);
  for (int rollback = 0; rollback < 2; ++rollback) {
    merger.rewind(0, {});
    merger.add(0, Stream::kOut, "10:01 step 1 on beta\n0xabc\nener");
    merger.add(0, Stream::kOut, "gy 7\nenergy 8\n");
  }
  EXPECT_EQ(printed, first + "energy 7\nenergy 8\n");
}

TEST(Output, BareNumbersAreNoRepeatsOfWords) {
  std::string printed;
  OutputMerger merger(1, false, [&](Stream, std::string_view bytes) { printed += bytes; });
  merger.add(0, Stream::kOut, "step 1\nstep 2\nstep 3\n");
  merger.rewind(0, {});
  merger.add(0, Stream::kOut, "step 1\n3.14\n");
  EXPECT_EQ(printed, "step 1\nstep 2\nstep 3\n3.14\n");
}

TEST(Output, LastWordsHideNoLaterError) {
  std::string printed;
  OutputMerger merger(1, false, [&](Stream, std::string_view bytes) { printed += bytes; });
  merger.add(0, Stream::kErr, "warning at 9:59\nthe peer is gone\nbacktrace\n");
  for (int rollback = 0; rollback < 2; ++rollback) {
    merger.rewind(0, {});
    merger.add(0, Stream::kErr, "warning at 10:01\nno conver");
    merger.add(0, Stream::kErr, "gence\n");
  }
  EXPECT_EQ(printed, "warning at 9:59\nthe peer is gone\nbacktrace\nno convergence\n");
}

TEST(Output, AComplaintOfOneLifeMovesNoOtherLine) {
  std::string printed;
  OutputMerger merger(1, false, [&](Stream, std::string_view bytes) { printed += bytes; });
  for (const char* life :
       {"reset\nstep 1\nstep 2\n", "step 1\nrefused\nstep 2\nstep 3\n", "step 1\nstep 2\nstep 3\nstep 4\n"}) {
    merger.rewind(0, {});
    merger.add(0, Stream::kErr, life);
  }
  EXPECT_EQ(printed, "reset\nstep 1\nstep 2\nrefused\nstep 3\nstep 4\n");
}

TEST(Binding, SharesWholeCoresAndNeverSqueezesThreads) {
  const std::vector<Cpus> cores{{0, 4}, {1, 5}, {2, 6}, {3, 7}};
  EXPECT_EQ(share_cores(cores, 2, 1), (std::vector<Cpus>{{0, 4, 1, 5}, {2, 6, 3, 7}}));
  EXPECT_EQ(share_cores(cores, 4, 2), cores);
  EXPECT_EQ(share_cores(cores, 8, 1).at(1), Cpus{4});
  EXPECT_EQ(share_cores(cores, 4, 3), std::vector<Cpus>(4));
  EXPECT_EQ(share_cores(cores, 9, 1), std::vector<Cpus>(9));
}

TEST(Schedule, TheAutomaticIntervalIsDalys) {
  const Options options{.every_ms = kAutomaticInterval, .host_mtbf_ms = 1000 * 86'400'000LL};
  const auto interval = [&](Experience experience) {
    return std::chrono::duration_cast<seconds>(checkpoint_interval(options, experience).value()).count();
  };
  // Young's estimate for a day between failures and five minutes a checkpoint is two hours.
  EXPECT_EQ(interval({hours(100), minutes(5), 1000}), 7001);
  EXPECT_EQ(interval({minutes(10), minutes(5), 1000}), 600);
  EXPECT_EQ(interval({hours(100), minutes(5), 1000, 100}), 1276);
  EXPECT_FALSE(checkpoint_interval({}, {}));
}

TEST(Schedule, TheLastCheckpointHasRoom) {
  EXPECT_EQ(last_checkpoint_time(hours(24), {}), hours(24) - minutes(5));
  EXPECT_EQ(last_checkpoint_time(hours(24), minutes(10)), hours(24) - minutes(30));
  EXPECT_EQ(last_checkpoint_time(seconds(1), {}), std::chrono::milliseconds(500));
}

}  // namespace
}  // namespace belay::runtime
