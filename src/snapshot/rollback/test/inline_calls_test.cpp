#include <arch/inline_calls.h>
#include <gtest/gtest.h>
#include <sys/syscall.h>

#include <random>
#include <string>

#include "base/fd.h"
#include "snapshot/rollback/test/workbench.h"
#include "snapshot/rollback/undo/programs.h"

namespace belay::snapshot::rollback {
namespace {

using namespace std::string_literals;

const std::string kCall = "\x0f\x05";
const std::string kLoadUnlink = "\xb8\x57\0\0\0"s;
const std::string kLoadPath = "\x48\x8d\x3d\x10\x20\0\0"s;     // lea ...(%rip),%rdi
const std::string kPassNumberOn = "\x48\x89\xf8\x48\x89\xf7";  // mov %rdi,%rax; mov %rsi,%rdi

class OwnCalls : public Workbench {
 protected:
  bool changes_files(const std::string& code, std::size_t offset = 100) {
    const std::string text = std::string(offset, '\x90') + code + std::string(8, '\xc3');
    put_file(work + "/code", text);
    return changes_files_itself(File::open(work + "/code", O_RDONLY), {0, text.size()});
  }
};

TEST_F(OwnCalls, CountIfTheirNumberChangesFilesOrMayBeAny) {
  EXPECT_TRUE(changes_files(kLoadUnlink + kCall));
  EXPECT_TRUE(changes_files(kLoadUnlink + kLoadPath + kCall));
  EXPECT_TRUE(changes_files(kPassNumberOn + kCall));
  EXPECT_FALSE(changes_files("\xb8\x27\0\0\0"s + kCall)) << "getpid";
  EXPECT_FALSE(changes_files("\x31\xc0" + kLoadPath + kCall)) << "read";
  EXPECT_FALSE(changes_files("\x41\xb9\xca\0\0\0\x90\x4c\x89\xc8\x48\x89\xf7"s + kCall)) << "futex, by %r9";
  EXPECT_FALSE(changes_files(kLoadUnlink + "\xe8" + kCall + "\0\0"s)) << "part of a function's address";
}

TEST_F(OwnCalls, AreFoundAcrossThePiecesThatAreRead) {
  const std::string code = kLoadUnlink + kLoadPath + kCall;
  for (const std::size_t edge : {code.size(), std::size_t{1} << 16}) {
    for (std::size_t offset = edge - code.size(); offset <= edge; ++offset)
      EXPECT_TRUE(changes_files(code, offset)) << offset;
  }
}

TEST(InlineCalls, AreNotSeenInNoise) {
  std::mt19937 random(1);
  for (int round = 0; round < 20'000; ++round) {
    std::vector<std::uint8_t> code(2 + random() % 80);
    for (std::uint8_t& byte : code) byte = random();
    std::ranges::copy(kCall, &code[random() % (code.size() - 1)]);
    const std::optional<arch::InlineCall> call = arch::next_inline_call(code, 0);
    ASSERT_TRUE(!call || call->number == SYS_read) << round;
  }
}

}  // namespace
}  // namespace belay::snapshot::rollback
