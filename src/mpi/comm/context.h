// Contexts, made by hashing what the members of a new communicator already agree on.
//
// Two contexts may clash, by a chance of 2^-62. Messages are matched at their receiver, so that does harm only where
// one rank has both, and each rank checks its own. It must also remember those that it has freed: a message for a new
// context can arrive before the receiver has made that, and be taken under an old one that is freed in between.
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

// The values stay apart from counts, ranks and tags, or a text could spell the path to some other context.
constexpr std::uint64_t mix_context(std::uint64_t context, std::string_view text) {
  constexpr std::uint64_t kText = std::uint64_t{1} << 63;
  for (const char character : text) context = mix_context(context, kText | static_cast<unsigned char>(character));
  return mix_context(context, kText | text.size() << 8);
}

// For a communicator that not all members of a parent make: a new context for each call with the same `identity`.
// The calls are counted for as long as the `parent` context lasts, or without one for ever.
std::uint64_t next_context_for(std::uint64_t identity, std::uint64_t parent = 0);

// A rank claims each context in which it will receive. A clash ends the job whatever the error handlers say, since the
// other members do not see it and may have sent already.
void claim_context(std::uint64_t context);
void release_context(std::uint64_t context);

}  // namespace belay::mpi
