// libFuzzer targets for the parsers that Belay has of its own. They share one program, in which BELAY_FUZZ chooses one;
// fuzzers.py runs them. A parser may refuse its input with a Failure. Anything else is a fault: a sanitizer's report,
// another exception, a broken property, or more time or memory than so small an input is worth.
#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace belay::fuzz {

using Seeds = std::vector<std::string>;

// Defining one makes it known.
struct Target {
  // `seeds` makes inputs to start from, by the product's own writer where there is one. The parser must take them all.
  Target(const char* name, void (*parse)(std::string_view input), Seeds (*seeds)());

  const char* name;
  void (*parse)(std::string_view input);
  Seeds (*seeds)();
};

// The working directory is the target's own. Returns the name.
std::string write_file(const std::string& name, std::string_view content);

// The result of a step that must not be refused, such as reading what the product has just written.
template <class Step>
auto must(Step step) {
  try {
    return step();
  } catch (const Failure& failure) {
    broken_invariant(failure.what(), __FILE_NAME__, __LINE__);
  }
}

template <class Value>
std::string bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Takes a value off the front. What the input lacks is zero.
template <class Value>
Value take(std::string_view& input) {
  Value value{};
  input.remove_prefix(input.copy(reinterpret_cast<char*>(&value), sizeof value));
  return value;
}

}  // namespace belay::fuzz
