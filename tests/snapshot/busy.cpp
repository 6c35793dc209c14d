// C++ threads, OpenMP and exceptions at work until the file "go" appears. Every round must give the same answer.
#include <unistd.h>

#include <condition_variable>
#include <cstdio>
#include <stdexcept>
#include <thread>

static long sum_of_squares() {
  long sum = 0;
#pragma omp parallel for reduction(+ : sum) num_threads(3)
  for (long i = 0; i < 10000; ++i) sum += i * i;
  return sum;
}

int main() {
  std::fclose(std::fopen("ready", "w"));
  std::mutex mutex;
  std::condition_variable never;
  for (bool last = false; !last;) {
    last = access("go", F_OK) == 0;
    long answer = 0;
    std::thread([&] {
      try {
        throw std::range_error("42");
      } catch (const std::exception& error) {
        answer = std::stol(error.what());
      }
    }).join();
    std::unique_lock lock(mutex);
    if (never.wait_for(lock, std::chrono::milliseconds(2), [] { return false; })) return 1;
    if (answer != 42 || sum_of_squares() != 333283335000) return 2;
  }
  std::puts("passed");
}
