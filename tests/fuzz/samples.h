// Seeds for the types that control/codec.h encodes: every alternative of every variant, with each member filled in.
// They follow the types, so a new message has a seed without anyone writing one.
#pragma once

#include <algorithm>

#include "control/codec.h"
#include "fuzz/fuzz.h"

namespace belay::fuzz {

// The digits of `choice` pick the alternatives of nested variants.
template <class T>
void fill(T& value, std::size_t choice) {
  using namespace control::detail;
  if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
    value = static_cast<T>(1);
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = "/text";
  } else if constexpr (kIs<T, std::optional>) {
    fill(value.emplace(), choice);
  } else if constexpr (kIs<T, std::variant>) {
    [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      constexpr std::size_t kCount = sizeof...(Index);
      ((choice % kCount == Index ? fuzz::fill(value.template emplace<Index>(), choice / kCount) : void()), ...);
    }
    (std::make_index_sequence<std::variant_size_v<T>>());
  } else if constexpr (Tuple<T> || FixedArray<T>) {
    std::apply([&](auto&... member) { (fuzz::fill(member, choice), ...); }, value);
  } else if constexpr (requires { value.fields(); }) {
    auto members = value.fields();
    fuzz::fill(members, choice);
  } else if constexpr (kIs<T, std::map>) {
    fuzz::fill(value[{}], choice);
  } else {
    fuzz::fill(value.emplace_back(), choice);
  }
}

template <class T>
T sample(std::size_t choice = 0) {
  T value{};
  fuzz::fill(value, choice);
  return value;
}

template <class T, auto encode = control::encode<T>>
Seeds samples() {
  constexpr std::size_t kChoices = 128;
  Seeds seeds;
  for (std::size_t choice = 0; choice < kChoices; ++choice) {
    const std::string seed = encode(sample<T>(choice));
    if (std::find(seeds.begin(), seeds.end(), seed) == seeds.end()) seeds.push_back(seed);
  }
  return seeds;
}

// Whatever decodes must encode to something that decodes to the same.
template <class T, auto encode = control::encode<T>, auto decode = control::decode<T>>
void round_trip(std::string_view input) {
  const std::string once = encode(decode(input));
  BELAY_ASSERT(encode(must([&] { return decode(once); })) == once);
}

}  // namespace belay::fuzz
