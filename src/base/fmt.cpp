// The one copy of fmt's code. Everything else includes only <fmt/core.h>, which compiles quickly, and the library in
// the rank depends on no libfmt.so that could clash with the application's.
#include <cmath>

// fmt rounds a double's decimal exponent up, which Clang leaves to libm, and the library in the rank needs only libc.
// This definition is only ever inlined.
[[gnu::gnu_inline, gnu::always_inline]] extern inline double ceil(double number) noexcept {
  const auto whole = static_cast<double>(static_cast<long>(number));
  return whole < number ? whole + 1 : whole;
}

#include <fmt/format-inl.h>

FMT_BEGIN_NAMESPACE
namespace detail {
template auto dragonbox::to_decimal(float) noexcept -> dragonbox::decimal_fp<float>;
template auto dragonbox::to_decimal(double) noexcept -> dragonbox::decimal_fp<double>;
template auto thousands_sep_impl(locale_ref) -> thousands_sep_result<char>;
template auto decimal_point_impl(locale_ref) -> char;
template void buffer<char>::append(const char*, const char*);
template void vformat_to(buffer<char>&, string_view, basic_format_args<format_context>, locale_ref);
}  // namespace detail
FMT_END_NAMESPACE
