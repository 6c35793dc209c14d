// A message's memory, in a random layout that a datatype describes. The model of the layout is a plain list of runs.
#pragma once

#include "step.h"

namespace soak {

class Buffer {
 public:
  Buffer(int length, Random& random);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  void* data() { return memory_.data(); }
  void fill(Word key) { memory_ = filled(key, std::move(memory_)); }
  // Also checks that the gaps are untouched.
  void check(Step& step, Word key) const;

  const int length;
  int count;
  MPI_Datatype type = MPI_BYTE;

 private:
  struct Run {
    int offset;
    int length;
  };

  void lay_out_strided(Random& random);
  void lay_out_indexed(Random& random);
  Bytes filled(Word key, Bytes memory) const;

  std::vector<Run> runs_;
  Bytes memory_;
};

}  // namespace soak
