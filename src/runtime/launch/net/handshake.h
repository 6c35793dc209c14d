// How the two ends of a connection prove to each other that they know the job's secret, without sending it.
//
//   caller > listener   knock       its nonce, and a tag over that
//   listener > caller   challenge   its nonce, and a tag over both
//   caller > listener   response    another tag over both
//
// The sizes are fixed, so nothing is parsed before the proof, and a stranger is not sent one byte. The nonces defeat a
// replay. Every tag also covers the address that was called, so a stranger who listens on another cannot pass the
// handshake on. What follows the handshake is not encrypted, and neither is MPI's own traffic.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace belay::launch {

// 256 random bits, in hexadecimal.
std::string random_token();

// A hash of a file's content, in hexadecimal.
std::string file_digest(const std::string& path);

std::string to_hex(std::string_view bytes);
std::string from_hex(std::string_view text);

class Handshake {
 public:
  static constexpr std::size_t kKnockBytes = 64;
  static constexpr std::size_t kChallengeBytes = 64;
  static constexpr std::size_t kResponseBytes = 32;

  Handshake(std::string_view secret, std::string endpoint);

  // The caller's steps, and the listener's. Nothing, or false, means that the peer is a stranger.
  std::string knock();
  std::optional<std::string> respond(std::string_view challenge);

  std::optional<std::string> challenge(std::string_view knock);
  bool accepts(std::string_view response) const;

 private:
  std::string tag(char step) const;
  std::string add_own_nonce(char step);
  bool add_peer_nonce(char step, std::string_view message);

  std::string key_;
  std::string transcript_;
};

}  // namespace belay::launch
