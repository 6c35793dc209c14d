#include "runtime/launch/net/handshake.h"

#include <fcntl.h>
#include <sodium.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "base/fd.h"

namespace belay::launch {
namespace {

constexpr std::size_t kNonceBytes = 32;
static_assert(Handshake::kKnockBytes == kNonceBytes + crypto_auth_BYTES);
static_assert(Handshake::kResponseBytes == crypto_auth_BYTES);

unsigned char* raw(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }
const unsigned char* raw(std::string_view bytes) { return reinterpret_cast<const unsigned char*>(bytes.data()); }

void start_sodium() {
  if (sodium_init() < 0) fail("libsodium cannot start; check that /dev/urandom is readable");
}

std::string random_bytes(std::size_t count) {
  start_sodium();
  std::string bytes(count, '\0');
  randombytes_buf(bytes.data(), count);
  return bytes;
}

bool same_tag(std::string_view got, std::string_view wanted) {
  return got.size() == wanted.size() && sodium_memcmp(got.data(), wanted.data(), got.size()) == 0;
}

}  // namespace

std::string random_token() { return to_hex(random_bytes(crypto_auth_KEYBYTES)); }

std::string file_digest(const std::string& path) {
  start_sodium();
  const Fd file = Fd::open(path, O_RDONLY);
  std::string digest(crypto_generichash_BYTES, '\0');
  crypto_generichash_state state;
  crypto_generichash_init(&state, nullptr, 0, digest.size());
  unsigned char block[1 << 16];
  while (const ssize_t got = TEMP_FAILURE_RETRY(read(file.get(), block, sizeof block))) {
    if (got < 0) fail_errno("cannot read {}", path);
    crypto_generichash_update(&state, block, got);
  }
  crypto_generichash_final(&state, raw(digest), digest.size());
  return to_hex(digest);
}

std::string to_hex(std::string_view bytes) {
  std::string text(2 * bytes.size(), '\0');
  sodium_bin2hex(text.data(), text.size() + 1, raw(bytes), bytes.size());
  return text;
}

std::string from_hex(std::string_view text) {
  std::string bytes(text.size() / 2, '\0');
  if (sodium_hex2bin(raw(bytes), bytes.size(), text.data(), text.size(), nullptr, nullptr, nullptr) != 0) {
    fail("the job's secret or ticket is damaged");
  }
  return bytes;
}

Handshake::Handshake(std::string_view secret, std::string endpoint)
    : key_(from_hex(secret)), transcript_(std::move(endpoint)) {
  start_sodium();
  if (key_.size() != crypto_auth_KEYBYTES) fail("the job's secret is damaged");
}

std::string Handshake::knock() { return add_own_nonce('k'); }

std::optional<std::string> Handshake::challenge(std::string_view knock) {
  if (!add_peer_nonce('k', knock)) return std::nullopt;
  return add_own_nonce('c');
}

std::optional<std::string> Handshake::respond(std::string_view challenge) {
  if (!add_peer_nonce('c', challenge)) return std::nullopt;
  return tag('r');
}

bool Handshake::accepts(std::string_view response) const { return same_tag(response, tag('r')); }

std::string Handshake::tag(char step) const {
  std::string text = step + transcript_;
  std::string result(crypto_auth_BYTES, '\0');
  crypto_auth(raw(result), raw(text), text.size(), raw(std::string_view(key_)));
  return result;
}

std::string Handshake::add_own_nonce(char step) {
  const std::string nonce = random_bytes(kNonceBytes);
  transcript_ += nonce;
  return nonce + tag(step);
}

bool Handshake::add_peer_nonce(char step, std::string_view message) {
  if (message.size() < kNonceBytes) return false;
  transcript_ += message.substr(0, kNonceBytes);
  return same_tag(message.substr(kNonceBytes), tag(step));
}

}  // namespace belay::launch
