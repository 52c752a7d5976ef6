// The error for a kernel that MLIR refuses keeps what is needed to find the fault.
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "codegen/object_cache.h"

namespace gw {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string kernel_with(const std::string& line) {
  return "// far away\n\nllvm.func @kernel(%a: f32, %n: i64) {\n  %b = arith.negf %a : f32\n" +
         line + "\n  llvm.return\n}\n";
}

std::string error_for(const std::string& mlir) {
  const std::vector<Function> functions{{"broken", mlir}};
  try {
    ObjectCache cache;
    build_machine_code(functions, find_target("x86-64"), false, ignore_progress, cache);
  } catch (const InternalError& error) {
    return error.what();
  }
  return "no error";
}

void expect_kept(const std::string& line, const std::string& diagnostic) {
  const std::string message = error_for(kernel_with(line));
  EXPECT_THAT(message, AllOf(HasSubstr(diagnostic), HasSubstr(">     5 | " + line + '\n'),
                             HasSubstr("      4 |   %b = arith.negf"), Not(HasSubstr("far away"))));
  const std::string before_path = "The whole text is in ";
  ASSERT_THAT(message, HasSubstr(before_path));
  const std::string path = message.substr(message.find(before_path) + before_path.size());
  std::ifstream file(path);
  EXPECT_EQ(std::string(std::istreambuf_iterator<char>(file), {}), kernel_with(line));
  std::filesystem::remove(path);
}

TEST(RefusedText, ThatDoesNotParse) {
  expect_kept("  %c = arith.addf %b, %missing : f32", "line 5, column 23: use of undeclared SSA");
}

TEST(RefusedText, ThatDoesNotVerify) {
  expect_kept("  %c = arith.extsi %n : i64 to i32", "'arith.extsi' op");
}

TEST(RefusedTextDeathTest, ThatCannotBeSavedIsInTheMessage) {
  const auto without_a_temporary_folder = [] {
    setenv("TMPDIR", "/dev/null/missing", 1);
    std::fputs(error_for(kernel_with("nonsense")).c_str(), stderr);
    std::_Exit(0);
  };
  EXPECT_EXIT(without_a_temporary_folder(), testing::ExitedWithCode(0),
              HasSubstr("couldn't be saved, is:\n" + kernel_with("nonsense")));
}

}  // namespace
}  // namespace gw
