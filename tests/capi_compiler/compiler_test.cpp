// The compiler half of the C API, mostly through the C++ wrapper.
#include <gmock/gmock.h>

#include <array>
#include <fstream>
#include <graphweld/graphweld.hpp>

#include "tests/format/scratch_folder.h"

namespace graphweld {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

// A protobuf field of under 128 bytes, or one with a number under 128.
std::string field(int number, const std::string& content) {
  return std::string{static_cast<char>(number * 8 + 2), static_cast<char>(content.size())} +
         content;
}
std::string field(int number, int value) {
  return {static_cast<char>(number * 8), static_cast<char>(value)};
}

// In ONNX: t = Neg(x) and y = last(t), for float32[n, 2].
std::string model_bytes(const std::string& last = "Relu") {
  const std::string shape = field(1, field(2, "n")) + field(1, field(1, 2));
  const std::string type = field(2, field(1, field(1, 1) + field(2, shape)));
  const std::string graph = field(1, field(1, "x") + field(2, "t") + field(4, "Neg")) +
                            field(1, field(1, "t") + field(2, "y") + field(4, last)) +
                            field(11, field(1, "x") + type) + field(12, field(1, "y") + type);
  return field(1, 8) + field(7, graph) + field(8, field(2, 17)) +
         field(14, field(1, "author") + field(2, "tests"));
}

std::vector<float> result_of(const Program& program, const std::string& output = "y") {
  const std::array<float, 4> x{1, -2, -3, 4};
  Context context(program);
  context.set_input("x", x.data(), {2, 2});
  context.run();
  const TensorView view = context.output(output);
  return {view.elements<float>(), view.elements<float>() + view.count()};
}

class Compile : public testing::Test {
 protected:
  Compile() { setenv("GRAPHWELD_CACHE_DIR", (folder / "cache").c_str(), 1); }

 public:
  gw::ScratchFolder folder;
  std::string bytes = model_bytes();
  std::string path = folder.write("model.onnx", bytes);
};

TEST_F(Compile, ASeedOnTheContextRepeatsItsRuns) {
  const std::string bytes = model_bytes("RandomUniformLike");
  const Program program = compile_memory(bytes.data(), bytes.size());
  EXPECT_EQ(program.inputs().size(), 1);
  EXPECT_NE(result_of(program), result_of(program));

  const std::array<float, 2> x{};
  Context context(program);
  context.set_input("x", x.data(), {1, 2});
  const auto draw = [&] {
    context.run();
    return context.output("y").elements<float>()[0];
  };
  context.set_random_seed(5);
  const std::array first{draw(), draw()};
  EXPECT_NE(first[0], first[1]);
  context.set_random_seed(5);
  EXPECT_EQ((std::array{draw(), draw()}), first);
}

TEST_F(Compile, DescribesRunsSavesAndLoads) {
  const Program program = compile(path);
  const Port input = program.inputs().at(0);
  EXPECT_EQ(input.name, "x");
  EXPECT_THAT(input.sizes, ElementsAre(-1, 2));
  EXPECT_THAT(input.size_names, ElementsAre("n", ""));
  EXPECT_EQ(program.metadata().at("author"), "tests");
  EXPECT_THAT(result_of(program), ElementsAre(0, 2, 3, 0));

  program.save(folder / "model.weld");
  EXPECT_EQ(result_of(Program::load(folder / "model.weld", {.threads = 2})), result_of(program));
  const std::string image = folder.read("model.weld");
  EXPECT_EQ(result_of(Program::load_memory(image.data(), image.size())), result_of(program));
  EXPECT_EQ(result_of(compile_memory(bytes.data(), bytes.size())), result_of(program));
}

TEST_F(Compile, TakesOptions) {
  const auto sizes = [&](const CompileOptions& options) {
    return compile(path, options).outputs().at(0).sizes;
  };
  EXPECT_THAT(sizes(CompileOptions().cache(false).batch(3)), ElementsAre(3, 2));
  EXPECT_FALSE(std::filesystem::exists(folder / "cache"));
  EXPECT_THAT(sizes(CompileOptions().dim("n", 4)), ElementsAre(4, 2));
  EXPECT_THAT(sizes(CompileOptions().shape("x", {5, 2})), ElementsAre(5, 2));
  EXPECT_TRUE(std::filesystem::exists(folder / "cache"));
  const Program inner = compile(
      path, CompileOptions().add_output("t").disable("fusion").split_reduce_size(-1).threads(1));
  EXPECT_THAT(result_of(inner, "t"), ElementsAre(-1, 2, 3, -4));
}

TEST_F(Compile, FlushingIsRecordedInTheFile) {
  const auto saved = [&](bool flush) {
    compile(path, CompileOptions().flush_subnormals(flush)).save(folder / "saved.weld");
    std::ifstream file(folder / "saved.weld", std::ios::binary);
    return std::string(std::istreambuf_iterator<char>(file), {});
  };
  EXPECT_TRUE(saved(false) == saved(false));
  EXPECT_FALSE(saved(true) == saved(false));
}

TEST_F(Compile, ComputeTakesOnlyItsOwnNames) {
  EXPECT_NO_THROW(compile(path, CompileOptions().compute("int8")));
  EXPECT_THAT([] { CompileOptions().compute("int4"); },
              testing::ThrowsMessage<std::exception>(testing::HasSubstr("expected fp32")));
}

TEST_F(Compile, CodeForAnotherCpuIsSavedButNotRun) {
  const Program program = compile(path, CompileOptions().arch("armv8-a"));
  program.save(folder / "arm.weld");
  EXPECT_THAT(folder.read("arm.weld"), HasSubstr("aarch64"));
  EXPECT_THAT([&] { result_of(program); }, ThrowsMessage<Error>(HasSubstr("is for aarch64")));
}

TEST_F(Compile, TuningNeedsATimeAndThisMachine) {
  const Program tuned = compile(path, CompileOptions().add_output("t").tune(0));
  EXPECT_THAT(result_of(tuned, "t"), ElementsAre(-1, 2, 3, -4));
  EXPECT_THAT([&] { compile(path, CompileOptions().tune(-1)); },
              ThrowsMessage<Error>(HasSubstr("at least 0 seconds")));
  EXPECT_THAT([&] { compile(path, CompileOptions().arch("armv8-a").exhaustive_tune()); },
              ThrowsMessage<Error>(HasSubstr("can't run armv8-a")));
}

TEST_F(Compile, FailuresAreStatusesWithMessages) {
  gw_program* program = nullptr;
  EXPECT_EQ(gw_compile("absent.onnx", nullptr, &program), GW_BAD_INPUT);
  EXPECT_THAT(gw_last_error(), HasSubstr("absent.onnx: No such file"));
  EXPECT_EQ(gw_compile_memory("text", 4, nullptr, &program), GW_BAD_INPUT);
  EXPECT_THAT(gw_last_error(), HasSubstr("a text file"));
  EXPECT_EQ(gw_compile(nullptr, nullptr, &program), GW_BAD_INPUT);
  EXPECT_THAT(gw_last_error(), HasSubstr("'path' is NULL"));
  EXPECT_EQ(gw_compile(path.c_str(), nullptr, nullptr), GW_BAD_INPUT);
  EXPECT_EQ(gw_compile_options_set_batch(nullptr, 1), GW_BAD_INPUT);
  EXPECT_EQ(program, nullptr);

  const auto refuses = [&](const CompileOptions& options, const std::string& text) {
    EXPECT_THAT([&] { compile(path, options); }, ThrowsMessage<Error>(HasSubstr(text)));
  };
  refuses(CompileOptions().dim("m", 1), "'m'");
  refuses(CompileOptions().batch(-1), "-1");
  refuses(CompileOptions().shape("x", {-7, 2}), "-7");
  refuses(CompileOptions().disable("all"), "can't disable 'all'");
  refuses(CompileOptions().threads(-1), "threads, but found -1");
}

TEST_F(Compile, WritesIntoTheCallersMemory) {
  Context context(compile(path));
  const std::array<float, 2> x{-5, 6};
  std::array<float, 2> y{};
  context.set_input("x", x.data(), {1, 2});
  context.set_output("y", y.data(), sizeof(y));
  context.run();
  EXPECT_THAT(y, ElementsAre(5, 0));
  EXPECT_THROW(context.output("y").elements<int32_t>(), Error);
}

// In ONNX: present = Concat(past, x) along the second axis of float32[n, ?], and y = Neg(present).
std::string growing_model_bytes() {
  const auto port = [](const std::string& name, const std::string& length) {
    const std::string shape = field(1, field(2, "n")) + field(1, field(2, length));
    return field(1, name) + field(2, field(1, field(1, 1) + field(2, shape)));
  };
  const std::string axis = field(1, "axis") + field(3, 1) + "\xa0\x01\x02";  // Of the type INT.
  const std::string nodes = field(1, field(1, "past") + field(1, "x") + field(2, "present") +
                                         field(4, "Concat") + field(5, axis)) +
                            field(1, field(1, "present") + field(2, "y") + field(4, "Neg"));
  const std::string ports = field(11, port("x", "s")) + field(11, port("past", "p")) +
                            field(12, field(1, "y")) + field(12, field(1, "present"));
  // Protobuf joins the parts of a message that is given twice.
  return field(1, 8) + field(7, nodes) + field(7, ports) + field(8, field(2, 17));
}

std::vector<float> elements_of(const TensorView& view) {
  return {view.elements<float>(), view.elements<float>() + view.count()};
}

std::vector<float> step(Context& context, const std::vector<float>& column) {
  context.set_input("x", column.data(), {std::ssize(column), 1});
  context.run();
  return elements_of(context.output("y"));
}

TEST_F(Compile, AContextIsAStream) {
  const std::string bytes = growing_model_bytes();
  const Program program = compile_memory(bytes.data(), bytes.size(), CompileOptions().auto_state());
  EXPECT_EQ(program.inputs().size() + program.outputs().size(), 2);
  EXPECT_THAT(program.states().at(0).size_names, ElementsAre("n", "p"));
  Context context(program);
  step(context, {1, 2});
  EXPECT_THAT(step(context, {3, 4}), ElementsAre(-1, -3, -2, -4));

  Context twin = context.copy();
  context.rewind(1);
  context.reorder({1, 1, 0});
  EXPECT_THAT(step(context, {5, 6, 7}), ElementsAre(-2, -5, -2, -6, -1, -7));
  EXPECT_THAT(elements_of(twin.get_state("past")), ElementsAre(1, 3, 2, 4));
  EXPECT_THAT([&] { twin.rewind(3); }, ThrowsMessage<Error>(HasSubstr("can't rewind to 3")));
  EXPECT_THAT([&] { step(twin, {1}); }, ThrowsMessage<Error>(HasSubstr("in state 'past'")));
  EXPECT_THAT([&] { twin.output("present"); }, ThrowsMessage<Error>(HasSubstr("no output named")));
  EXPECT_EQ(twin.length(), 2);

  twin.set_state("past", context.get_state("past"));
  EXPECT_THAT(step(twin, {0, 0, 9}), ElementsAre(-2, -5, 0, -2, -6, 0, -1, -7, -9));
  twin.reset();
  EXPECT_THAT(step(twin, {8}), ElementsAre(-8));
}

TEST_F(Compile, TakesAStateTypeAndALastPosition) {
  const std::string bytes = growing_model_bytes();
  Context context(compile_memory(
      bytes.data(), bytes.size(),
      CompileOptions().add_state("past", "present").state_type("fp16").add_last("y")));
  step(context, {1});
  EXPECT_THAT(step(context, {2049}), ElementsAre(-2048));
  EXPECT_THAT(elements_of(context.get_state("past")), ElementsAre(1, 2048));
}

}  // namespace
}  // namespace graphweld
