// The instructions that a process may have come to rely on. Libraries choose their code paths once, so an image cannot
// run on a CPU with fewer.
#pragma once

// glibc's header is written for C.
#define _Bool bool
extern "C" {
#include <sys/platform/x86.h>
}
#undef _Bool

#include <string>

namespace belay::arch {

inline constexpr const char* kMachine = "x86_64";

// Names with a space between, as glibc sees them: GLIBC_TUNABLES=glibc.cpu.hwcaps=-NAME hides one.
inline std::string cpu_features() {
  struct Feature {
    const char* name;
    unsigned index;
  };
#define BELAY_FEATURE(name) \
  { #name, x86_cpu_##name }
  // clang-format off
  static constexpr Feature kFeatures[] = {
      BELAY_FEATURE(SSE3), BELAY_FEATURE(SSSE3), BELAY_FEATURE(SSE4_1), BELAY_FEATURE(SSE4_2), BELAY_FEATURE(POPCNT),
      BELAY_FEATURE(LZCNT), BELAY_FEATURE(MOVBE), BELAY_FEATURE(BMI1), BELAY_FEATURE(BMI2), BELAY_FEATURE(ADX),
      BELAY_FEATURE(XSAVE), BELAY_FEATURE(XSAVEC), BELAY_FEATURE(AVX), BELAY_FEATURE(AVX2), BELAY_FEATURE(FMA),
      BELAY_FEATURE(FMA4), BELAY_FEATURE(F16C), BELAY_FEATURE(AVX_VNNI), BELAY_FEATURE(AVX512F),
      BELAY_FEATURE(AVX512CD), BELAY_FEATURE(AVX512BW), BELAY_FEATURE(AVX512DQ), BELAY_FEATURE(AVX512VL),
      BELAY_FEATURE(AVX512ER), BELAY_FEATURE(AVX512_IFMA), BELAY_FEATURE(AVX512_VBMI), BELAY_FEATURE(AVX512_VBMI2),
      BELAY_FEATURE(AVX512_VNNI), BELAY_FEATURE(AVX512_BF16), BELAY_FEATURE(AVX512_FP16), BELAY_FEATURE(AMX_TILE),
      BELAY_FEATURE(AES), BELAY_FEATURE(VAES), BELAY_FEATURE(PCLMULQDQ), BELAY_FEATURE(VPCLMULQDQ), BELAY_FEATURE(SHA),
      BELAY_FEATURE(GFNI), BELAY_FEATURE(RDRAND), BELAY_FEATURE(RDSEED), BELAY_FEATURE(RTM)};
  // clang-format on
#undef BELAY_FEATURE
  std::string names;
  for (const Feature& feature : kFeatures) {
    if (x86_cpu_active(feature.index)) names.append(names.empty() ? "" : " ").append(feature.name);
  }
  return names;
}

}  // namespace belay::arch
