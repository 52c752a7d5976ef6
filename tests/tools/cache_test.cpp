// The compile cache, with a stand-in for the compiler that counts its calls.
#include "tools/cache/cache.h"

#include <gmock/gmock.h>

#include "tests/format/scratch_folder.h"
#include "tests/runtime/sample_package.h"
#include "tools/cache/digest.h"

namespace gw {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

TEST(Digest, OnlyASettledFileIsRemembered) {
  const ScratchFolder files;
  const ScratchFolder index;
  const fs::path file = files.write("a", "first");
  EXPECT_EQ(digest_file(file, index.path(), 1h).content, digest("first"));
  EXPECT_EQ(index.file_count(), 0);
  EXPECT_EQ(digest_file(file, index.path(), 0s).content, digest("first"));
  ASSERT_EQ(index.file_count(), 1);

  // A false record shows that the file isn't read again.
  index.write(fs::directory_iterator(index.path())->path().filename(), digest("recorded"));
  EXPECT_EQ(digest_file(file, index.path()).content, digest("recorded"));
}

TEST(Digest, AnEditCannotHideBehindTheOldSizeAndTime) {
  const ScratchFolder folder;
  const fs::path file = folder.write("a", "first");
  const auto time = fs::last_write_time(file);
  const std::string stamp = digest_file(file, folder.path(), 0s).stamp;
  for (int attempt = 0; attempt < 1'000'000 && file_stamp(file) == stamp; ++attempt) {
    folder.write("a", "other");  // Until the file system's clock has ticked.
    fs::last_write_time(file, time);
  }
  EXPECT_EQ(digest_file(file, folder.path(), 0s).content, digest("other"));
}

class Cache : public testing::Test {
 public:
  // Whether it had to compile.
  bool compiles(int64_t batch = 1, const std::function<void()>& meanwhile = [] {}) const {
    bool compiled = false;
    const auto compile = [&](const CachedCompiler::Depend& depend) {
      compiled = true;
      depend("data");
      depend(llvm);
      meanwhile();
      return std::make_shared<const Package>(sample_package());
    };
    const WeldFile file =
        compile_with_cache({model}, {.import = {.batch = batch}}, {library, compile}, folder);
    EXPECT_EQ(file.plan.metadata.at("author"), "tests");
    return compiled;
  }

  ScratchFolder files;
  fs::path model = files.write("model", "graph");
  fs::path data = files.write("data", "weights");
  fs::path library = files.write("library", "code");
  fs::path llvm = files.write("llvm", "more code");
  CacheFolder folder{files / "cache", 1'000'000};
};

TEST_F(Cache, EveryFileThatMattersIsInTheKey) {
  EXPECT_TRUE(compiles());
  for (const char* name : {"model", "data", "library", "llvm"}) {
    EXPECT_FALSE(compiles()) << name;
    files.write(name, "edited");
    EXPECT_TRUE(compiles()) << name;
  }
}

TEST_F(Cache, WhatChangedWhileCompilingIsNotKept) {
  int64_t batch = 0;
  for (const char* name : {"model", "data", "library"}) {
    const std::string original = files.read(name);
    EXPECT_TRUE(compiles(++batch, [&] { files.write(name, "edited"); }));
    files.write(name, original);
    EXPECT_TRUE(compiles(batch)) << name;
  }
}

TEST_F(Cache, TheEntryUsedLongestAgoGoesFirst) {
  compiles(1);
  compiles(2);
  int64_t two_entries = 0;
  for (const auto& entry : fs::directory_iterator(folder.path)) {
    two_entries += static_cast<int64_t>(align_up(entry.file_size(), page_bytes));
  }
  folder.most_bytes = two_entries;
  EXPECT_FALSE(compiles(1));
  EXPECT_TRUE(compiles(3));
  EXPECT_FALSE(compiles(1));
  EXPECT_FALSE(compiles(3));
  EXPECT_TRUE(compiles(2));
}

TEST_F(Cache, TrimmingRemovesOnlyItsOwnFiles) {
  const fs::path users = files.write("cache/mine.weld", "keep");
  const fs::path being_written = files.write("cache/.graphweld-1", "keep");
  const fs::path abandoned = files.write("cache/.graphweld-2", "remove");
  fs::last_write_time(abandoned, fs::last_write_time(abandoned) - 2h);
  folder.most_bytes = 1;
  EXPECT_TRUE(compiles());
  EXPECT_TRUE(compiles());
  EXPECT_TRUE(fs::exists(users));
  EXPECT_TRUE(fs::exists(being_written));
  EXPECT_FALSE(fs::exists(abandoned));
}

}  // namespace
}  // namespace gw
