#include <gmock/gmock.h>

#include <algorithm>

#include "format/atomic_file.h"
#include "format/plan_codec.h"
#include "format/reader.h"
#include "format/writer.h"
#include "tests/format/scratch_folder.h"

namespace gw {
namespace {

using testing::Each;
using testing::ElementsAre;

Weight filled(size_t bytes, std::byte value) {
  return {bytes, [=](std::span<std::byte> zeroed) {
            EXPECT_EQ(std::ranges::count(zeroed, std::byte{0}), bytes);
            std::ranges::fill(zeroed, value);
          }};
}

Package sample() {
  const Size n = Size::symbol("n");
  const Size odd = Size::symbol("past length + 1");
  const Size formula = 3 * n * n * odd - 2 * floor_div(n + 1, 4) + min(n, 7) * max(odd, n) +
                       broadcast_size(n, odd) - 5;
  Plan plan{.inputs = {{"x", DType::F16, {n, odd, 3}}},
            .outputs = {{"y/0:0", DType::Bool, {formula}}, {"", DType::I64, {}}},
            .metadata = {{"empty", ""}, {"raw", std::string("a\0\xff", 3)}},
            .requirements = {{Requirement::Kind::BroadcastsTo, n, odd, "node 'add'"}},
            .buffers = {{Buffer::Kind::Input, 0, 0},
                        {Buffer::Kind::Weight, 2, 0},
                        {Buffer::Kind::Temporary, 0, 4 * n},
                        {Buffer::Kind::Output, 1, 0}},
            .launches = {{"f",
                          {3, 0, 1},
                          {odd, -1},
                          n + 1,
                          64,
                          "first",
                          "conv",
                          {"a", "b"},
                          9,
                          n,
                          std::nullopt,
                          0,
                          Grid{n, 2, odd, 5, 1.5, 0.25},
                          "tile 6x16",
                          "fp16"}},
            .declined = {{{"a", "c"}, "too costly"}}};
  return {"x86_64",
          {"avx2", "sse4.2"},
          plan,
          {std::byte{1}, std::byte{2}},
          {filled(3, std::byte{7}), filled(0, {}), filled(100, std::byte{9})}};
}

std::string text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

Pages image_of(const std::string& text) {
  Pages image(text.size());
  std::ranges::copy(std::as_bytes(std::span(text)), image.bytes().begin());
  return image;
}

TEST(Weld, KeepsEverythingInAPackage) {
  const Package package = sample();
  const WeldFile file = read_weld(write_weld(package));
  const Size n = Size::symbol("n");
  const Size odd = Size::symbol("past length + 1");
  EXPECT_EQ(file.machine, "x86_64");
  EXPECT_EQ(file.features, package.features);
  EXPECT_TRUE(std::ranges::equal(file.code, package.code));

  using testing::FieldsAre;
  const Plan& plan = file.plan;
  EXPECT_THAT(plan.inputs,
              ElementsAre(FieldsAre("x", DType::F16, Shape{n, odd, 3}, testing::IsEmpty())));
  EXPECT_THAT(plan.outputs,
              ElementsAre(FieldsAre("y/0:0", DType::Bool, package.plan.outputs[0].shape,
                                    testing::IsEmpty()),
                          FieldsAre("", DType::I64, Shape{}, testing::IsEmpty())));
  EXPECT_EQ(plan.metadata, package.plan.metadata);
  EXPECT_THAT(plan.requirements,
              ElementsAre(FieldsAre(Requirement::Kind::BroadcastsTo, n, odd, "node 'add'", "")));
  const auto no_type = testing::Eq(std::nullopt);
  EXPECT_THAT(plan.buffers, ElementsAre(FieldsAre(Buffer::Kind::Input, 0, Size(0), no_type),
                                        FieldsAre(Buffer::Kind::Weight, 2, Size(0), no_type),
                                        FieldsAre(Buffer::Kind::Temporary, 0, 4 * n, no_type),
                                        FieldsAre(Buffer::Kind::Output, 1, Size(0), no_type)));
  ASSERT_EQ(plan.launches.size(), 1);
  const Launch& own = plan.launches[0];
  EXPECT_THAT(std::tie(own.function, own.buffers, own.sizes, own.tasks, own.scratch_bytes, own.name,
                       own.kind, own.nodes, own.flops, own.bytes),
              FieldsAre("f", ElementsAre(3, 0, 1), Shape{odd, -1}, n + 1, Size(64), "first", "conv",
                        ElementsAre("a", "b"), Size(9), n));
  EXPECT_THAT(std::tie(own.call, own.threads, own.grid, own.schedule, own.compute, own.shared_bytes,
                       own.alternatives),
              FieldsAre(testing::Eq(std::nullopt), 0,
                        testing::Optional(FieldsAre(n, Size(2), odd, Size(5), 1.5, 0.25)),
                        "tile 6x16", "fp16", 0, testing::IsEmpty()));
  EXPECT_THAT(plan.declined, ElementsAre(FieldsAre(ElementsAre("a", "c"), "too costly")));

  ASSERT_EQ(file.weights.size(), 3);
  EXPECT_EQ(text_of(file.weights[0]), std::string(3, 7));
  EXPECT_TRUE(file.weights[1].empty());
  EXPECT_EQ(text_of(file.weights[2]), std::string(100, 9));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(file.weights[0].data()) % 4096, 0);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(file.weights[2].data()) % 64, 0);
}

TEST(Weld, AFileHasTheSameBytesAsMemory) {
  const ScratchFolder folder;
  Package package = sample();
  package.weights.push_back(filled(300'001, std::byte{5}));
  write_weld(package, folder / "model.weld");
  EXPECT_TRUE(folder.read("model.weld") == text_of(write_weld(package).bytes()));
  EXPECT_EQ(text_of(read_weld(folder / "model.weld").weights[3]), std::string(300'001, 5));
}

TEST(Weld, WeightsThatShareTheWritersBufferStartFromZeros) {
  const ScratchFolder folder;
  Package package = sample();
  for (const uint64_t megabytes : {30, 1, 40, 70, 2, 2}) {
    package.weights.push_back(filled(300'001, std::byte{7}));
    package.weights.push_back(
        {megabytes << 20, [](std::span<std::byte> to) { to[to.size() / 2] = std::byte{9}; }});
  }
  write_weld(package, folder / "model.weld");
  EXPECT_TRUE(folder.read("model.weld") == text_of(write_weld(package).bytes()));
}

TEST(Weld, RefusesAChangeToAnyByte) {
  const Pages image = write_weld(sample());
  for (std::byte& byte : image.bytes()) {
    byte ^= std::byte{0x10};
    EXPECT_THROW(read_weld(image), Error) << "at " << &byte - image.bytes().data();
    byte ^= std::byte{0x10};
  }
  EXPECT_NO_THROW(read_weld(image));
}

TEST(Weld, RefusesAnyOtherLength) {
  const std::string whole = text_of(write_weld(sample()).bytes());
  for (size_t length = 8; length < whole.size(); length += 7) {
    EXPECT_THAT([&] { read_weld(image_of(whole.substr(0, length))); },
                is_refused_with("is truncated"));
  }
  EXPECT_THAT([&] { read_weld(image_of(whole + "x")); }, is_refused_with("is damaged"));
  EXPECT_THAT([&] { read_weld(image_of("")); }, is_refused_with("expected a .weld file"));
}

TEST(Weld, RefusesANewerFormat) {
  const Pages image = write_weld(sample());
  image.bytes()[16] = std::byte{200};
  EXPECT_THAT([&] { read_weld(image); }, is_refused_with("has format version 200"));
}

TEST(Weld, ChecksWeightsUnlessToldNotTo) {
  const ScratchFolder folder;
  std::string bytes = text_of(write_weld(sample()).bytes());
  bytes[bytes.size() - 40] ^= 1;
  const auto path = folder.write("model.weld", bytes);
  EXPECT_THAT([&] { read_weld(path); },
              is_refused_with("model.weld: the file is damaged: its weights"));
  EXPECT_EQ(read_weld(path, false).weights.size(), 3);
}

TEST(Weld, RefusesAPlanThatRefersToNothing) {
  Package package = sample();
  package.plan.launches[0].buffers.push_back(4);
  EXPECT_THAT([&] { read_weld(write_weld(package)); }, is_refused_with("buffer 4 of 4"));
  package = sample();
  package.weights.pop_back();
  EXPECT_THAT([&] { read_weld(write_weld(package)); }, is_refused_with("weight 2 of 2"));
}

TEST(Weld, RefusesAPlanWhoseWideNumbersAreMisaligned) {
  constexpr uint32_t mark = 0x5151'5151;
  std::vector<std::byte> bytes = encode_plan({}, {uint64_t{mark} << 32 | 1, 0});
  const std::span words(reinterpret_cast<uint32_t*>(bytes.data()), bytes.size() / 4);
  // Pointing one word past the vector's length makes a vector of one element.
  const int64_t length = std::ranges::find(words, mark) - words.begin() - 2;
  for (int64_t at = 0; at < length; ++at) {
    if (words[at] == 4 * (length - at)) words[at] += 4;
  }
  EXPECT_THAT([&] { decode_plan(bytes); }, is_refused_with("malformed"));
}

TEST(Weld, AFailedWriteLeavesTheOldFileAndNothingElse) {
  const ScratchFolder folder;
  const auto path = folder.write("model.weld", "old");
  Package package = sample();
  package.weights.push_back({8, [](std::span<std::byte>) { fail("no such weight"); }});
  EXPECT_THAT([&] { write_weld(package, path); }, is_refused_with("no such weight"));
  EXPECT_EQ(folder.read("model.weld"), "old");
  EXPECT_EQ(folder.file_count(), 1);
}

TEST(Weld, ReplacingAFileLeavesItsReaderAlone) {
  const ScratchFolder folder;
  write_weld(sample(), folder / "model.weld");
  const WeldFile file = read_weld(folder / "model.weld");
  write_weld({.machine = "aarch64"}, folder / "model.weld");
  EXPECT_THAT(text_of(file.weights[2]), Each(9));
  EXPECT_EQ(read_weld(folder / "model.weld").machine, "aarch64");
}

TEST(AtomicFile, KeepsLinksAndPermissions) {
  const ScratchFolder folder;
  const auto owner_only = std::filesystem::perms{0600};
  std::filesystem::permissions(folder.write("real", "old"), owner_only);
  std::filesystem::create_symlink("real", folder / "link");
  write_file(folder / "link", std::as_bytes(std::span("new", 3)));
  EXPECT_EQ(folder.read("real"), "new");
  EXPECT_EQ(std::filesystem::status(folder / "real").permissions(), owner_only);
}

TEST(AtomicFile, NamesAPathThatCannotBeWritten) {
  const ScratchFolder folder;
  EXPECT_THAT([&] { write_file(folder / "absent/out", {}); },
              is_refused_with("absent/out: can't write the file: No such file"));
  EXPECT_THAT([&] { write_file(folder.path(), {}); }, is_refused_with("this is a folder"));
}

}  // namespace
}  // namespace gw
