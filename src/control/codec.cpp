#include "control/codec.h"

#define MSGPACK_NO_BOOST
#include <msgpack/null_visitor.hpp>
#include <msgpack/pack.hpp>
#include <msgpack/parse.hpp>
#include <msgpack/unpack.hpp>

#include "base/error.h"

namespace belay::control {

struct Decoder::Token {
  enum class Kind : std::uint8_t { kBool, kNegative, kUnsigned, kReal, kBytes, kArray };
  Kind kind;
  std::uint32_t size = 0;
  union {
    std::int64_t negative;
    std::uint64_t number;
    double real;
    const char* bytes;
  };
};

namespace {

using Token = Decoder::Token;
using Kind = Token::Kind;

[[noreturn]] void refuse_size() {
  fail("a control message or a manifest would be larger than the limit of {} MiB", kMaxEncodedBytes >> 20);
}

struct Appender {
  std::string& bytes;
  // What no reader would take must not be sent, and above all not be committed.
  void write(const char* data, std::size_t size) {
    if (size > kMaxEncodedBytes - bytes.size()) refuse_size();
    bytes.append(data, size);
  }
};

template <class Action>
void pack_into(std::string& bytes, Action action) {
  Appender appender{bytes};
  msgpack::packer<Appender> packer(appender);
  action(packer);
}

// Flattens the input into tokens. It never reserves room for a count that the input merely claims.
struct Tokenizer : msgpack::null_visitor {
  std::vector<Token>& tokens;

  bool add(Token token) {
    tokens.push_back(token);
    return true;
  }
  bool visit_boolean(bool value) { return add({.kind = Kind::kBool, .number = value}); }
  bool visit_positive_integer(std::uint64_t value) { return add({.kind = Kind::kUnsigned, .number = value}); }
  bool visit_negative_integer(std::int64_t value) { return add({.kind = Kind::kNegative, .negative = value}); }
  bool visit_float32(float value) { return visit_float64(value); }
  bool visit_float64(double value) { return add({.kind = Kind::kReal, .real = value}); }
  bool visit_bin(const char* data, std::uint32_t size) {
    return add({.kind = Kind::kBytes, .size = size, .bytes = data});
  }
  bool visit_str(const char* data, std::uint32_t size) { return visit_bin(data, size); }
  bool start_array(std::uint32_t count) { return add({.kind = Kind::kArray, .size = count, .number = 0}); }
  static bool visit_nil() { return false; }
  static bool visit_ext(const char*, std::uint32_t) { return false; }
  static bool start_map(std::uint32_t) { return false; }
};

}  // namespace

void Encoder::put_bool(bool value) {
  pack_into(bytes, [&](auto& packer) { value ? packer.pack_true() : packer.pack_false(); });
}

void Encoder::put_signed(std::int64_t value) {
  pack_into(bytes, [&](auto& packer) { packer.pack_int64(value); });
}

void Encoder::put_unsigned(std::uint64_t value) {
  pack_into(bytes, [&](auto& packer) { packer.pack_uint64(value); });
}

void Encoder::put_real(double value) {
  pack_into(bytes, [&](auto& packer) { packer.pack_double(value); });
}

void Encoder::put_bytes(std::string_view value) {
  pack_into(bytes, [&](auto& packer) { packer.pack_bin(value.size()).pack_bin_body(value.data(), value.size()); });
}

void Encoder::put_array(std::size_t count) {
  pack_into(bytes, [&](auto& packer) { packer.pack_array(count); });
}

Decoder::Decoder(std::string_view bytes) {
  Tokenizer tokenizer{{}, tokens_};
  std::size_t offset = 0;
  if (bytes.size() > kMaxEncodedBytes || !msgpack::parse(bytes.data(), bytes.size(), offset, tokenizer)) refuse();
  if (offset != bytes.size()) refuse();
}

Decoder::~Decoder() = default;

void Decoder::refuse() { fail("the data is damaged, or comes from another version of Belay"); }

const Token& Decoder::next() {
  if (position_ == tokens_.size()) refuse();
  return tokens_[position_++];
}

bool Decoder::get_bool() {
  const Token& token = next();
  if (token.kind != Kind::kBool) refuse();
  return token.number != 0;
}

std::int64_t Decoder::get_signed(std::int64_t least, std::int64_t most) {
  const Token& token = next();
  if (token.kind == Kind::kNegative && token.negative >= least) return token.negative;
  if (token.kind != Kind::kUnsigned || token.number > static_cast<std::uint64_t>(most)) refuse();
  return static_cast<std::int64_t>(token.number);
}

std::uint64_t Decoder::get_unsigned(std::uint64_t most) {
  const Token& token = next();
  if (token.kind != Kind::kUnsigned || token.number > most) refuse();
  return token.number;
}

double Decoder::get_real() {
  // The packer writes a whole number as an integer.
  const Token& token = next();
  if (token.kind == Kind::kUnsigned) return static_cast<double>(token.number);
  if (token.kind == Kind::kNegative) return static_cast<double>(token.negative);
  if (token.kind != Kind::kReal) refuse();
  return token.real;
}

std::string_view Decoder::get_bytes() {
  const Token& token = next();
  if (token.kind != Kind::kBytes) refuse();
  return {token.bytes, token.size};
}

std::size_t Decoder::get_array() {
  const Token& token = next();
  if (token.kind != Kind::kArray) refuse();
  return token.size;
}

void Decoder::skip(std::size_t values) {
  for (; values > 0; --values) {
    const Token& token = next();
    if (token.kind == Kind::kArray) values += token.size;
  }
}

}  // namespace belay::control
