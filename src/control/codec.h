// MessagePack for everything that is sent or stored. A struct with BELAY_FIELDS is an array of its members, and a
// variant is the pair of its index and its value. A reader skips members that it does not know and leaves those that
// are missing at their defaults, so either side may be the newer one.
//
// The templates here only walk the types. The bytes are made and checked in codec.cpp, which is thus the one file that
// compiles the MessagePack library.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace belay::control {

// No message or record is larger.
inline constexpr std::size_t kMaxEncodedBytes = std::size_t{256} << 20;

class Encoder {
 public:
  void put_bool(bool value);
  void put_signed(std::int64_t value);
  void put_unsigned(std::uint64_t value);
  void put_real(double value);
  void put_bytes(std::string_view value);
  void put_array(std::size_t count);

  std::string bytes;
};

// Every call throws a Failure if the input holds something else.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes);
  Decoder(const Decoder&) = delete;
  ~Decoder();

  bool get_bool();
  std::int64_t get_signed(std::int64_t least, std::int64_t most);
  std::uint64_t get_unsigned(std::uint64_t most);
  double get_real();
  std::string_view get_bytes();
  std::size_t get_array();
  void skip(std::size_t values);
  [[noreturn]] static void refuse();

  struct Token;

 private:
  const Token& next();

  std::vector<Token> tokens_;
  std::size_t position_ = 0;
};

namespace detail {

template <class T, template <class...> class Template>
inline constexpr bool kIs = false;
template <template <class...> class Template, class... Args>
inline constexpr bool kIs<Template<Args...>, Template> = true;

template <class T>
concept Tuple = kIs<T, std::tuple> || kIs<T, std::pair>;
template <class T>
concept FixedArray = !Tuple<T> && requires {
  std::tuple_size<T>::value;
};

template <class T>
void put(Encoder& out, const T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    out.put_bool(value);
  } else if constexpr (std::is_enum_v<T>) {
    put(out, static_cast<std::underlying_type_t<T>>(value));
  } else if constexpr (std::is_floating_point_v<T>) {
    out.put_real(value);
  } else if constexpr (std::is_signed_v<T>) {
    out.put_signed(value);
  } else if constexpr (std::is_unsigned_v<T>) {
    out.put_unsigned(value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    out.put_bytes(value);
  } else if constexpr (kIs<T, std::optional>) {
    out.put_array(value ? 1 : 0);
    if (value) put(out, *value);
  } else if constexpr (kIs<T, std::variant>) {
    out.put_array(2);
    out.put_unsigned(value.index());
    std::visit([&](const auto& held) { put(out, held); }, value);
  } else if constexpr (Tuple<T>) {
    out.put_array(std::tuple_size_v<T>);
    std::apply([&](const auto&... member) { (put(out, member), ...); }, value);
  } else if constexpr (requires { value.fields(); }) {
    put(out, value.fields());
  } else {
    out.put_array(value.size());
    for (const auto& element : value) put(out, element);
  }
}

template <class T>
void get(Decoder& in, T& value);

template <class Variant, std::size_t... Index>
void get_alternative(Decoder& in, Variant& value, std::index_sequence<Index...>) {
  if (in.get_array() != 2) Decoder::refuse();
  const std::uint64_t index = in.get_unsigned(sizeof...(Index) - 1);
  ((index == Index ? detail::get(in, value.template emplace<Index>()) : void()), ...);
}

template <class... Members>
void get_members(Decoder& in, Members&... member) {
  std::size_t left = in.get_array();
  ((left > 0 ? (--left, detail::get(in, member)) : void()), ...);
  in.skip(left);
}

template <class T>
void get(Decoder& in, T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    value = in.get_bool();
  } else if constexpr (std::is_enum_v<T>) {
    std::underlying_type_t<T> number{};
    detail::get(in, number);
    value = static_cast<T>(number);
  } else if constexpr (std::is_floating_point_v<T>) {
    value = in.get_real();
  } else if constexpr (std::is_signed_v<T>) {
    constexpr auto kMost = static_cast<std::int64_t>(std::make_unsigned_t<T>(-1) >> 1);
    value = static_cast<T>(in.get_signed(-kMost - 1, kMost));
  } else if constexpr (std::is_unsigned_v<T>) {
    value = static_cast<T>(in.get_unsigned(T(-1)));
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = in.get_bytes();
  } else if constexpr (kIs<T, std::optional>) {
    const std::size_t count = in.get_array();
    if (count > 1) Decoder::refuse();
    if (count == 0) return value.reset();
    detail::get(in, value.emplace());
  } else if constexpr (kIs<T, std::variant>) {
    get_alternative(in, value, std::make_index_sequence<std::variant_size_v<T>>());
  } else if constexpr (Tuple<T> || FixedArray<T>) {
    std::apply([&](auto&... member) { get_members(in, member...); }, value);
  } else if constexpr (requires { value.fields(); }) {
    auto members = value.fields();
    detail::get(in, members);
  } else if constexpr (kIs<T, std::map>) {
    value.clear();
    for (std::size_t left = in.get_array(); left > 0; --left) {
      std::pair<typename T::key_type, typename T::mapped_type> entry;
      detail::get(in, entry);
      value.insert(std::move(entry));
    }
  } else {
    value.clear();
    for (std::size_t left = in.get_array(); left > 0; --left) {
      typename T::value_type element{};
      detail::get(in, element);
      value.insert(value.end(), std::move(element));
    }
  }
}

}  // namespace detail

template <class T>
std::string encode(const T& value) {
  Encoder out;
  detail::put(out, value);
  return std::move(out.bytes);
}

// Throws a Failure unless `bytes` is exactly one value of that shape. Memory use is proportional to the input's size.
template <class T>
T decode(std::string_view bytes) {
  Decoder in(bytes);
  T value{};
  detail::get(in, value);
  return value;
}

}  // namespace belay::control
