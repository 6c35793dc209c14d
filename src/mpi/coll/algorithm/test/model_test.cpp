// Every algorithm against the standard's definition, for seeded random jobs: rank counts, hosts, roots, lengths on both
// sides of each limit in tuning.h, datatypes with gaps, MPI_IN_PLACE, and operations that do not commute.

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <numeric>

#include "mpi/coll/algorithm/test/simulation.h"
#include "seeds.h"

namespace belay::mpi::algorithm::test {
namespace {

Word add(Word left, Word right) { return left + right; }

// Composes the maps x -> a x + b: associative, but not commutative.
Word compose(Word left, Word right) {
  const auto factor = [](Word map) { return static_cast<std::uint32_t>(map >> 32) | 1; };
  const auto term = [](Word map) { return static_cast<std::uint32_t>(map); };
  return Word{factor(left) * factor(right)} << 32 | (factor(left) * term(right) + term(left));
}

// Neither associative nor commutative, so its result names the very expression that was evaluated.
Word scramble(Word left, Word right) { return (left * 0x9e3779b97f4a7c15 >> 7) + right * 0xc2b2ae3d27d4eb4f; }

// A rank's buffer. Its gaps hold a mark that must survive.
class Array {
 public:
  Array(const Words& values, bool gaps) : element(word_element(gaps)), words_(values), gaps_(gaps) {
    if (!gaps) return;
    words_.assign(2 * values.size(), kGap);
    for (std::size_t at = 0; at < values.size(); ++at) words_[2 * at] = values[at];
  }

  std::byte* data() { return reinterpret_cast<std::byte*>(words_.data()); }
  Buffer buffer() { return element.buffer(data(), words_.size() / (gaps_ ? 2 : 1)); }
  bool starts_with(const Words& values) const {
    const Array wanted(values, gaps_);
    return wanted.words_.size() <= words_.size() &&
           std::equal(wanted.words_.begin(), wanted.words_.end(), words_.begin());
  }
  bool operator==(const Array& other) const { return words_ == other.words_; }

  Element element;

 private:
  static constexpr Word kGap = 0x6a6a6a6a6a6a6a6a;
  Words words_;
  bool gaps_;
};

Words joined(const std::vector<Words>& parts) {
  Words all;
  for (const Words& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

// One random job, with its buffers and what they must hold afterwards.
class Trial {
 public:
  Trial(int size, std::uint64_t seed, bool inter) : size(size), random_(seed) {
    const int per_host = flip() ? size : 1 + below(5);
    const int host_count = (size + per_host - 1) / per_host;
    const int placement = below(4);
    for (int process = 0; process < size; ++process) {
      job.hosts.push_back(placement == 0   ? process % host_count
                          : placement == 1 ? below(host_count)
                                           : process / per_host);
    }
    job.first_group = inter ? 1 + below(size - 1) : 0;
    job.gaps = below(4) == 0;
    const bool commutative = below(3) != 0;
    job.combine = commutative ? add : compose;
    reduction = {word_element(job.gaps), 0, sizeof(Word), commutative, !job.gaps && flip()};
    const bool crowded = flip();
    for (int process = 0; process < size; ++process) {
      const std::span hosts(job.hosts.data() + first_of(process), group_size(process));
      shapes.emplace_back(hosts, rank(process), inter ? size - group_size(process) : 0, crowded);
    }
    root = below(size);
    in_place = !inter && flip();
    lengths = flip() ? Lengths::equal : Lengths::varying;
  }

  int below(int limit) { return static_cast<int>(random_() % limit); }
  bool flip() { return below(2) == 0; }
  int first_of(int process) const { return process < job.first_group ? 0 : job.first_group; }
  int group_size(int process) const { return process < job.first_group ? job.first_group : size - job.first_group; }
  int rank(int process) const { return process - first_of(process); }
  bool same_group(int one, int other) const { return first_of(one) == first_of(other); }
  bool peers(int one, int other) const { return job.first_group == 0 || !same_group(one, other); }
  inter::Groups groups(int process) const { return {shapes[process], size - group_size(process)}; }

  // Mostly short, at times up to `most`.
  std::size_t length(int most) {
    const int kind = below(8);
    return kind < 4 ? below(4) : kind < 6 ? below(std::min(most, 600)) : kind < 7 ? below(most) : most - below(3);
  }
  Words values(std::size_t count) {
    Words words(count);
    Word next = random_();
    for (Word& word : words) word = next = next * 6364136223846793005 + 1;
    return words;
  }
  Words block(std::size_t usual) {
    return values(lengths == Lengths::equal ? usual : below(2 * static_cast<int>(usual) + 1));
  }
  std::vector<Words> operands(std::size_t count) {
    std::vector<Words> all(size);
    for (Words& each : all) each = values(count);
    return all;
  }
  Words folded(const std::vector<Words>& operands, int first, int count) const {
    Words sum = operands[first];
    Word* const sums = sum.data();
    for (int process = first + 1; process < first + count; ++process) {
      const Word* const terms = operands[process].data();
      for (std::size_t at = 0, end = sum.size(); at < end; ++at) sums[at] = job.combine(sums[at], terms[at]);
    }
    return sum;
  }
  // What a reduction gives `process`: the result of its peers.
  Words result_for(int process, const std::vector<Words>& operands) const {
    const int peer = process < job.first_group ? size - 1 : 0;
    return folded(operands, first_of(peer), group_size(peer));
  }

  Array& changing(const Words& before, const Words& after, bool gaps) {
    expected_.push_back(after);
    return arrays_.emplace_back(before, gaps);
  }
  Array& input(const Words& words, bool gaps) { return changing(words, words, gaps); }
  Array& output(const Words& words, bool gaps) { return changing(Words(words.size()), words, gaps); }
  // Ranks may describe the data that they only move by different datatypes.
  bool any_gaps() { return job.gaps && flip(); }

  Blocks blocks(const std::vector<Words>& before, const std::vector<Words>& after) {
    Array& array = changing(joined(before), joined(after), any_gaps());
    if (lengths == Lengths::equal) return {array.data(), array.element, Partition::equal(after[0].size())};
    std::vector<Buffer>& list = lists_.emplace_back();
    std::ptrdiff_t start = 0;
    for (const Words& part : after) {
      list.push_back(array.element.buffer(array.element.at(array.data(), start), part.size()));
      start += static_cast<std::ptrdiff_t>(part.size());
    }
    return Blocks(list.data());
  }
  // Zeroed but for the part `kept`.
  Blocks output_blocks(const std::vector<Words>& after, int kept) {
    std::vector<Words> before;
    before.reserve(after.size());
    for (const Words& part : after) before.push_back(std::ssize(before) == kept ? part : Words(part.size()));
    return blocks(before, after);
  }
  // The input and output of a reduction.
  std::pair<std::byte*, std::byte*> in_and_out(const Words& in, const Words& out) {
    if (!in_place) return {input(in, job.gaps).data(), output(out, job.gaps).data()};
    std::byte* both = changing(in, out, job.gaps).data();
    return {both, both};
  }
  // The entries of `process`'s peers.
  std::vector<Words> of_peers(int process, const std::vector<Words>& all) const {
    std::vector<Words> chosen;
    for (int other = 0; other < size; ++other) {
      if (peers(process, other)) chosen.push_back(all[other]);
    }
    return chosen;
  }

  Traffic run(const std::function<void(int, Schedule&)>& describe) {
    Traffic traffic = job.run(random_, [&](int process, Schedule& schedule) {
      describe(process, schedule);
      schedule.await_all();
    });
    for (std::size_t at = 0; at < arrays_.size(); ++at) EXPECT_TRUE(arrays_[at].starts_with(expected_[at])) << at;
    return traffic;
  }
  Traffic run_reduction(const std::function<void(int, Reducer&)>& describe) {
    return run([&](int process, Schedule& schedule) {
      Reducer reducer(schedule, reduction);
      describe(process, reducer);
    });
  }

  int size;
  int root;
  bool in_place;
  Lengths lengths;
  Job job;
  Reduction reduction;
  std::deque<Shape> shapes;

 private:
  std::mt19937_64 random_;
  std::deque<Array> arrays_;
  std::vector<Words> expected_;
  std::deque<std::vector<Buffer>> lists_;
};

void for_trials(bool inter, void (*test)(Trial&)) {
  std::vector<int> sizes(inter ? 16 : 17);
  std::iota(sizes.begin(), sizes.end(), inter ? 2 : 1);
  sizes.insert(sizes.end(), {33, 64, 71});
  for (const int size : sizes) {
    for (int round = 0; round < seeds(inter ? 4 : size <= 17 ? 24 : 12); ++round) {
      const std::uint64_t seed = (GTEST_FLAG_GET(random_seed) * 100ULL + size) * 100 + round;
      SCOPED_TRACE(testing::Message() << size << " ranks, seed " << seed);
      Trial trial(size, seed, inter);
      test(trial);
      if (testing::Test::HasFailure()) return;
    }
  }
}

void for_all_trials(void (*test)(Trial&)) {
  for_trials(false, test);
  for_trials(true, test);
}

bool is_inter(const Trial& trial) { return trial.job.first_group != 0; }

// Long enough for the algorithms that go by blocks, where that is affordable.
std::size_t reduction_length(Trial& trial) { return trial.length(trial.size <= 6 ? 25'000 : 2'500); }

std::vector<Words> one_block_each(Trial& trial, int most) {
  const std::size_t usual = trial.length(most);
  std::vector<Words> blocks(trial.size);
  for (Words& block : blocks) block = trial.block(usual);
  return blocks;
}

TEST(Model, Broadcast) {
  for_all_trials([](Trial& trial) {
    const Words data = trial.values(trial.length(trial.size <= 17 ? 19'000 : 1'000));
    trial.run([&](int process, Schedule& schedule) {
      if (process != trial.root && !trial.peers(process, trial.root)) return;
      const bool gaps = trial.any_gaps();
      const Buffer buffer = (process == trial.root ? trial.input(data, gaps) : trial.output(data, gaps)).buffer();
      if (!is_inter(trial)) return broadcast(schedule, trial.shapes[process], buffer, trial.root);
      if (process == trial.root) return inter::broadcast_as_root(schedule, buffer);
      inter::broadcast_from(schedule, trial.groups(process), buffer, trial.rank(trial.root));
    });
  });
}

TEST(Model, Gather) {
  for_trials(false, [](Trial& trial) {
    const std::vector<Words> data = one_block_each(trial, 300);
    trial.run([&](int process, Schedule& schedule) {
      const bool in_place = trial.in_place && process == trial.root;
      const Blocks all = process == trial.root ? trial.output_blocks(data, in_place ? process : -1) : Blocks{};
      const Buffer own = in_place ? all[process] : trial.input(data[process], trial.any_gaps()).buffer();
      gather(schedule, trial.shapes[process].all(), own, all, trial.lengths, trial.root);
    });
  });
}

TEST(Model, Scatter) {
  for_trials(false, [](Trial& trial) {
    const std::vector<Words> data = one_block_each(trial, 300);
    trial.run([&](int process, Schedule& schedule) {
      const Blocks all = process == trial.root ? trial.blocks(data, data) : Blocks{};
      const bool in_place = trial.in_place && process == trial.root;
      const Buffer own = in_place ? all[process] : trial.output(data[process], trial.any_gaps()).buffer();
      scatter(schedule, trial.shapes[process].all(), all, own, trial.lengths, trial.root);
    });
  });
}

TEST(Model, Allgather) {
  for_all_trials([](Trial& trial) {
    const std::vector<Words> data = one_block_each(trial, trial.size <= 10 ? 36'000 / trial.size : 30);
    trial.run([&](int process, Schedule& schedule) {
      const Blocks all = trial.output_blocks(trial.of_peers(process, data), trial.in_place ? process : -1);
      const Buffer own = trial.in_place ? all[process] : trial.input(data[process], trial.any_gaps()).buffer();
      if (is_inter(trial)) return inter::allgather(schedule, trial.groups(process), own, all);
      allgather(schedule, trial.shapes[process], own, all);
    });
  });
}

TEST(Model, Alltoall) {
  for_all_trials([](Trial& trial) {
    const std::size_t usual = trial.length(trial.size <= 3 ? 70'000 : 40);
    std::vector<std::vector<Words>> from(trial.size, std::vector<Words>(trial.size));
    std::vector<std::vector<Words>> to = from;
    for (int one = 0; one < trial.size; ++one) {
      for (int other = 0; other < trial.size; ++other) {
        const bool mirrored = trial.in_place && other < one;
        to[other][one] = from[one][other] = mirrored ? trial.values(from[other][one].size()) : trial.block(usual);
      }
    }
    trial.run([&](int process, Schedule& schedule) {
      const Team& team = trial.shapes[process].all();
      const std::vector<Words> leaving = trial.of_peers(process, from[process]);
      const std::vector<Words> arriving = trial.of_peers(process, to[process]);
      if (trial.in_place) return alltoall_in_place(schedule, team, trial.blocks(leaving, arriving), trial.lengths);
      const Blocks out = trial.blocks(leaving, leaving);
      const Blocks in = trial.output_blocks(arriving, -1);
      if (is_inter(trial)) return inter::alltoall(schedule, trial.groups(process), out, in);
      alltoall(schedule, team, out, in, trial.lengths);
    });
  });
}

TEST(Model, Reduce) {
  for_all_trials([](Trial& trial) {
    const std::size_t count = reduction_length(trial);
    const std::vector<Words> data = trial.operands(count);
    trial.run_reduction([&](int process, Reducer& reducer) {
      if (process == trial.root) {
        const auto [in, out] = trial.in_and_out(data[process], trial.result_for(process, data));
        if (is_inter(trial)) return inter::reduce_as_root(reducer, out, count);
        return reduce(reducer, trial.shapes[process], in, out, count, trial.root);
      }
      const std::byte* in = trial.input(data[process], trial.job.gaps).data();
      if (!is_inter(trial)) return reduce(reducer, trial.shapes[process], in, nullptr, count, trial.root);
      if (trial.same_group(process, trial.root)) return;
      inter::reduce_to(reducer, trial.groups(process), in, count, trial.rank(trial.root));
    });
  });
}

TEST(Model, Allreduce) {
  for_all_trials([](Trial& trial) {
    const std::size_t count = reduction_length(trial);
    const std::vector<Words> data = trial.operands(count);
    Words result;
    trial.run_reduction([&](int process, Reducer& reducer) {
      if (trial.rank(process) == 0) result = trial.result_for(process, data);
      const auto [in, out] = trial.in_and_out(data[process], result);
      if (is_inter(trial)) return inter::allreduce(reducer, trial.groups(process), in, out, count);
      allreduce(reducer, trial.shapes[process], in, out, count);
    });
  });
}

TEST(Model, AllreduceEvaluatesOneExpressionInAllRanksAndAllRuns) {
  for_trials(false, [](Trial& trial) {
    trial.job.combine = scramble;
    const std::size_t count = reduction_length(trial);
    const std::vector<Words> data = trial.operands(count);
    std::deque<Array> results;
    for (int run = 0; run < 2; ++run) {
      trial.run_reduction([&](int process, Reducer& reducer) {
        std::byte* array = results.emplace_back(data[process], trial.job.gaps).data();
        allreduce(reducer, trial.shapes[process], array, array, count);
      });
    }
    EXPECT_EQ(std::count(results.begin(), results.end(), results[0]), 2 * trial.size);
  });
}

TEST(Model, ReduceScatter) {
  for_all_trials([](Trial& trial) {
    const std::size_t total = reduction_length(trial);
    const std::vector<Words> data = trial.operands(total);
    std::deque<std::vector<std::size_t>> cuts;
    Words result;
    trial.run_reduction([&](int process, Reducer& reducer) {
      if (trial.rank(process) == 0) {
        result = trial.result_for(process, data);
        std::vector<std::size_t>& starts = cuts.emplace_back(trial.group_size(process) + 1, total);
        starts[0] = 0;
        for (int cut = 1; cut < trial.group_size(process); ++cut)
          starts[cut] = trial.below(static_cast<int>(total) + 1);
        std::sort(starts.begin(), starts.end());
      }
      const Partition parts = Partition::at(cuts.back().data());
      const Word* own = result.data() + parts.start(trial.rank(process));
      const auto [in, out] = trial.in_and_out(data[process], Words(own, own + parts.count(trial.rank(process))));
      if (is_inter(trial)) return inter::reduce_scatter(reducer, trial.groups(process), in, parts, out);
      reduce_scatter(reducer, trial.shapes[process], in, parts, out);
    });
  });
}

TEST(Model, Scans) {
  for_trials(false, [](Trial& trial) {
    const std::size_t count = trial.length(20);
    const std::vector<Words> data = trial.operands(count);
    const bool exclusive = trial.flip();
    trial.run_reduction([&](int process, Reducer& reducer) {
      const int terms = exclusive ? process : process + 1;
      const auto [in, out] = trial.in_and_out(data[process], terms == 0 ? Words{} : trial.folded(data, 0, terms));
      (exclusive ? exclusive_scan : scan)(reducer, trial.shapes[process].all(), in, out, count);
    });
  });
}

TEST(Model, BarrierWaitsForEveryRank) {
  for_all_trials([](Trial& trial) {
    const auto enter = [&](int process, Schedule& schedule) {
      if (is_inter(trial)) return inter::barrier(schedule, trial.groups(process));
      barrier(schedule, trial.shapes[process]);
    };
    const auto heard = trial.run(enter).heard_from;
    for (int process = 0; process < trial.size; ++process) {
      for (int other = 0; other < trial.size; ++other) {
        if (trial.peers(process, other)) {
          ASSERT_TRUE(heard[process][other]) << process << " left without " << other;
        }
      }
    }
  });
}

Traffic allreduce_traffic(int size, int per_host, std::size_t count) {
  Job job{.combine = add};
  for (int process = 0; process < size; ++process) job.hosts.push_back(process / per_host);
  const Reduction words{word_element(false), 0, sizeof(Word), true, true};
  std::deque<Array> arrays;
  std::mt19937_64 random(size);
  return job.run(random, [&](int process, Schedule& schedule) {
    std::byte* array = arrays.emplace_back(Words(count), false).data();
    Reducer reducer(schedule, words);
    allreduce(reducer, Shape(job.hosts, process, 0, false), array, array, count);
  });
}

TEST(Cost, ShortAllreduceTakesLogarithmicDepth) {
  for (const unsigned size : {5, 16, 100, 257}) {
    EXPECT_LE(allreduce_traffic(static_cast<int>(size), 1, 1).depth, std::bit_width(size) + 1) << size;
  }
}

TEST(Cost, LongAllreduceSendsTheArrayTwiceAtMost) {
  constexpr std::size_t kCount = 40'000;
  for (const int size : {3, 8, 13}) {
    EXPECT_LE(allreduce_traffic(size, 1, kCount).most_bytes_sent, 2 * kCount * sizeof(Word)) << size;
  }
}

TEST(Cost, OnlyOneRankOfAHostTakesAShortAllreduceOverTheNetwork) {
  EXPECT_EQ(allreduce_traffic(64, 16, 1).messages_between_hosts, allreduce_traffic(4, 1, 1).messages_between_hosts);
}

}  // namespace
}  // namespace belay::mpi::algorithm::test
