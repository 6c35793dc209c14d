// Contexts, made by hashing what the members of a new communicator already agree on.
#pragma once

#include <cstdint>
#include <string_view>

namespace belay::mpi {

// The results have their two low bits clear, to leave room for the kinds of traffic.
constexpr std::uint64_t mix_context(std::uint64_t context, std::uint64_t value) {
  const auto scramble = [](std::uint64_t bits) {  // SplitMix64's output function
    bits += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  };
  return scramble(context + scramble(value)) & ~std::uint64_t{3};
}

constexpr std::uint64_t mix_context(std::uint64_t context, std::string_view text) {
  for (const char character : text) context = mix_context(context, static_cast<unsigned char>(character));
  return mix_context(context, text.size());
}

// For a communicator that not all members of a parent make: a new context for each call with the same `identity`.
std::uint64_t next_context_for(std::uint64_t identity);

}  // namespace belay::mpi
