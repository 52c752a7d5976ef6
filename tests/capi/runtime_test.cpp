#include <gmock/gmock.h>
#include <graphweld/runtime.h>

#include "format/writer.h"
#include "tests/runtime/sample_package.h"

namespace gw {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class CApi : public testing::Test {
 protected:
  void SetUp() override {
    const Pages image = write_weld(sample_package());
    gw_load_options* options = nullptr;
    ASSERT_EQ(gw_load_options_create(&options), GW_OK);
    ASSERT_EQ(gw_load_options_set_threads(options, 2), GW_OK);
    ASSERT_EQ(
        gw_program_load_memory(image.bytes().data(), image.bytes().size(), options, &program_),
        GW_OK);
    gw_load_options_destroy(options);
    ASSERT_EQ(gw_context_create(program_, &context_), GW_OK);
  }
  void TearDown() override {
    gw_program_destroy(program_);
    gw_context_destroy(context_);
  }

  gw_program* program_ = nullptr;
  gw_context* context_ = nullptr;
};

TEST_F(CApi, DescribesTheModel) {
  EXPECT_EQ(gw_program_input_count(program_), 2);
  EXPECT_EQ(gw_program_output_count(program_), 2);
  gw_port port{};
  ASSERT_EQ(gw_program_input(program_, 1, &port), GW_OK);
  EXPECT_STREQ(port.name, "x");
  EXPECT_EQ(port.type, GW_FLOAT32);
  EXPECT_THAT(std::vector(port.sizes, port.sizes + port.rank), ElementsAre(-1, 1));
  EXPECT_STREQ(port.size_names[0], "n");
  EXPECT_EQ(port.size_names[1], nullptr);

  const char* key = nullptr;
  const char* value = nullptr;
  EXPECT_EQ(gw_program_metadata_count(program_), 1);
  ASSERT_EQ(gw_program_metadata(program_, 0, &key, &value), GW_OK);
  EXPECT_STREQ(key, "author");
  EXPECT_STREQ(value, "tests");
}

TEST_F(CApi, RunsIntoItsOwnMemoryAndTheCallers) {
  const std::array<int64_t, 2> sizes{2, 1};
  const std::array<int64_t, 2> ids{2, 1};
  const std::array<float, 2> x{1, 2};
  const gw_tensor ids_tensor{GW_INT64, 1, sizes.data(), ids.data()};
  const gw_tensor x_tensor{GW_FLOAT32, 2, sizes.data(), x.data()};
  std::array<float, 2> z{};
  ASSERT_EQ(gw_context_set_input(context_, "ids", &ids_tensor), GW_OK);
  ASSERT_EQ(gw_context_set_input(context_, "x", &x_tensor), GW_OK);
  ASSERT_EQ(gw_context_set_output(context_, "z", z.data(), sizeof(z)), GW_OK);
  ASSERT_EQ(gw_context_run(context_), GW_OK);
  gw_tensor y{};
  ASSERT_EQ(gw_context_output(context_, "y", &y), GW_OK);
  EXPECT_THAT(std::vector(y.sizes, y.sizes + y.rank), ElementsAre(2, 1));
  const auto* elements = static_cast<const float*>(y.data);
  EXPECT_THAT(std::vector(elements, elements + 2), ElementsAre(21, 12));
  EXPECT_THAT(z, ElementsAre(22, 14));
}

TEST_F(CApi, FailuresBecomeAStatusAndAMessage) {
  const auto message_of = [](gw_status status) {
    return std::string(status == GW_BAD_INPUT ? gw_last_error() : "another status");
  };
  gw_program* other = program_;
  EXPECT_THAT(message_of(gw_program_load("absent.weld", nullptr, &other)),
              HasSubstr("absent.weld: No such file"));
  EXPECT_EQ(other, nullptr);
  EXPECT_THAT(message_of(gw_context_run(nullptr)), HasSubstr("'context' is NULL"));
  EXPECT_THAT(message_of(gw_context_run(context_)), HasSubstr("input 'ids' is missing"));
  gw_port port{};
  EXPECT_THAT(message_of(gw_program_output(program_, 2, &port)), HasSubstr("no output number 2"));
  const gw_tensor text{.type = 8};
  EXPECT_THAT(message_of(gw_context_set_input(context_, "x", &text)),
              HasSubstr("8 is not a known element type"));
}

TEST(InPlace, TheBytesAreReleasedOnceNothingUsesThem) {
  const Pages image = write_weld(sample_package());
  int releases = 0;
  gw_program* program = nullptr;
  const auto load = [&](size_t offset) {
    const auto count = [](void* counter) { ++*static_cast<int*>(counter); };
    return gw_program_load_in_place(image.bytes().data() + offset, image.bytes().size() - offset,
                                    count, &releases, nullptr, &program);
  };
  gw_context* context = nullptr;
  ASSERT_EQ(load(0), GW_OK);
  ASSERT_EQ(gw_context_create(program, &context), GW_OK);
  gw_program_destroy(program);
  EXPECT_EQ(releases, 0);
  gw_context_destroy(context);
  EXPECT_EQ(releases, 1);

  EXPECT_EQ(load(8), GW_BAD_INPUT);
  EXPECT_THAT(gw_last_error(), HasSubstr("aligned to 64 bytes"));
  EXPECT_EQ(releases, 2);
}

}  // namespace
}  // namespace gw
