// Compiling for GPUs, which needs none.
#include "base/error.h"
#include "codegen/maths/arithmetic.h"
#include "format/modules.h"
#include "schedule/schedule.h"
#include "tests/random/generator.h"
#include "tests/support/compiled.h"

namespace gw {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

std::string assembly(const std::string& text, CompileOptions options) {
  options.keep_listings = true;
  return compile(parse_graph(text), options).assembly;
}

std::string product(const char* type) {
  return fmt::format("a = input {0}[9, 40]\nb = input {0}[40, 9]\ny = matmul a b\nreturn y", type);
}

const std::string everything = R"(
    x = input f16[n, 6, 6, 8]
    w = constant f16[3, 3, 8, 6] random 1
    i = input i64[4]
    c = conv x w before=[1, 1] after=[1, 1]
    s = matmul c c)" + softmax_text("t", "s", 3) +
                               R"(
    a = matmul t c
    pooled = window max a [2, 2]
    picked = gather pooled i
    running = scan sum picked axis=1
    angle = sin running
    ratio = pow angle running
    y = reduce sum ratio [3]
    return y)";

TEST(Gpu, FlushesSubnormalsOnlyOnRequest) {
  const std::string text = "x = input f32[40]\ny = mul x x\nreturn y";
  EXPECT_THAT(assembly(text, {.arch = "sm_80"}), Not(HasSubstr(".ftz")));
  EXPECT_THAT(assembly(text, {.arch = "sm_80", .flush_subnormals = true}), HasSubstr(".ftz"));
}

TEST(Gpu, OnlyProductsThatTheModelRoundsUseMma) {
  EXPECT_THAT(assembly(product("f16"), {.arch = "sm_80"}),
              HasSubstr("m16n8k16.row.col.f32.f16.f16"));
  EXPECT_THAT(assembly(product("bf16"), {.arch = "sm_80"}),
              HasSubstr("m16n8k16.row.col.f32.bf16.bf16"));
  EXPECT_THAT(assembly(product("f16"), {.arch = "sm_80", .disable = {"mma"}}),
              Not(HasSubstr("mma")));
  EXPECT_THAT(assembly(R"(
    x = input f32[9, 40]
    stored = constant f16[40, 9] random 1
    w = cast stored f32
    y = matmul x w
    return y)",
                       {.arch = "sm_80"}),
              Not(HasSubstr("mma")));
}

TEST(Gpu, EachVendorMultipliesOnItsMatrixUnits) {
  const std::string bytes =
      "a = input u8[64, 64]\nb = constant i8[64, 64] random 1\ny = matmul a b\nreturn y";
  const auto aligned = [](const char* type) {
    return fmt::format("a = input {0}[256, 512]\nb = input {0}[512, 256]\ny = matmul a b\nreturn y",
                       type);
  };
  EXPECT_THAT(assembly(aligned("f16"), {.arch = "sm_80"}),
              AllOf(HasSubstr("cp.async.cg"), HasSubstr("ldmatrix.sync.aligned.m8n8.x4.trans"),
                    HasSubstr("st.global.v")));
  const std::string huge =
      "x = input f32[64, 64]\nsmall = constant f32[64, 64] random 1\nw = mul small 1e6\ny = matmul "
      "x w\nreturn y";
  EXPECT_THAT(assembly(huge, {.arch = "sm_80", .compute = Compute::Fp16}),
              HasSubstr("f32.tf32.tf32"));
  for (const auto& [arch, text, instruction] :
       std::vector<std::tuple<const char*, std::string, const char*>>{
           {"sm_80", bytes, "m16n8k32.row.col.s32.u8.s8"},
           {"sm_75", bytes, "m8n8k16.row.col.s32.u8.s8"},
           {"sm_75", aligned("f16"), "m16n8k8.row.col.f32.f16.f16"},
           {"gfx942", aligned("f16"), "v_mfma_f32_16x16x16_f16"},
           {"gfx942", aligned("bf16"), "v_mfma_f32_16x16x16_bf16"},
           {"gfx942", aligned("f32"), "v_mfma_f32_16x16x4_f32"},
           {"gfx942", bytes, "v_mfma_i32_16x16x32_i8"},
           {"gfx90a", bytes, "v_mfma_i32_16x16x16i8"},
           {"gfx1100", aligned("f16"), "v_wmma_f32_16x16x16_f16"},
           {"gfx1100", aligned("bf16"), "v_wmma_f32_16x16x16_bf16"},
           {"gfx1100", bytes, "v_wmma_i32_16x16x16_iu8"}})
    EXPECT_THAT(assembly(text, {.arch = arch}), HasSubstr(instruction)) << arch;
}

TEST(Gpu, OpenClDeclaresF64OnlyForModelsThatHaveIt) {
  const std::string text = R"(
    x = input {}[3, 100000]
    counts = input i32[3, 100000]
    running = scan sum x axis=1
    ratios = div counts counts
    halves = cast ratios f16
    y = reduce sum running [1]
    return y, halves)";
  const std::string rarer = R"(
    x = input f32[9]
    whole = input i64[9]
    a = sin x
    b = log a
    c = atan b
    d = pow c x
    y = rem d x
    rounded = cast whole bf16
    return y, rounded)";
  const auto declares = HasSubstr("OpCapability Float64");
  EXPECT_THAT(assembly(fmt::format(fmt::runtime(text), "f32"), {.arch = "subgroup32"}),
              Not(declares));
  EXPECT_THAT(assembly(rarer, {.arch = "subgroup32"}), Not(declares));
  EXPECT_THAT(assembly(fmt::format(fmt::runtime(text), "f64"), {.arch = "subgroup32"}), declares);
}

TEST(Gpu, SpirvValTakesEveryKernel) {
  if (!is_testing_a_gpu()) GTEST_SKIP() << "this needs PoCL, which brings spirv-val";
  std::string sum = "y0 = input f32[8]\n";
  for (int i = 1; i < 150; ++i)
    sum += fmt::format("x{0} = input f32[8]\ny{0} = add y{1} x{0}\n", i, i - 1);
  std::vector<Graph> graphs;
  graphs.push_back(parse_graph(sum + "return y149"));
  graphs.push_back(parse_graph(everything));
  for (uint64_t seed = 0; seed < 40; ++seed) {
    Graph graph = random::random_graph(seed, 7).graph;
    const auto needs_a_cpu = [](Value value) {
      return value.as<Pointwise>() &&
             codegen::needs_library(value.as<Pointwise>()->fn, value.dtype());
    };
    if (std::ranges::none_of(graph.values(), needs_a_cpu)) graphs.push_back(std::move(graph));
  }
  for (const Graph& graph : graphs) {
    for (const auto& [name, image] :
         decode_modules(compile(graph, {.arch = tested_arch()}).package.code)) {
      // NOLINTNEXTLINE(bugprone-command-processor): the command is a constant.
      FILE* validator = popen("spirv-val --target-env spv1.3 -", "w");
      std::fwrite(image.data(), 1, image.size(), validator);
      EXPECT_EQ(pclose(validator), 0) << name << " of\n" << to_text(graph);
    }
  }
}

TEST(Gpu, TheDriverIsToldTheSchedulesThreads) {
  const auto costliest = [](const Kernel&, const ScheduleContext&, const auto& listed) {
    return listed.size() - 1;
  };
  const std::string loop = "x = input f32[n]\ny = neg x\nreturn y";
  EXPECT_THAT(assembly(loop, {.arch = "sm_80"}), HasSubstr(".reqntid 256"));
  EXPECT_THAT(assembly(loop, {.arch = "sm_80", .pick_schedule = costliest}),
              HasSubstr(".reqntid 64"));
}

TEST(Gpu, EachVendorTakesEveryKindOfKernel) {
  for (const char* arch : {"sm_75", "sm_90", "gfx942", "gfx90a", "gfx1100", "subgroup64"}) {
    const Compiled compiled(everything, {.arch = arch});
    EXPECT_THAT(compiled.kinds(), AllOf(HasSubstr("conv attention window"), HasSubstr("scan")));
    EXPECT_EQ(decode_modules(compiled.package().code).size(), compiled.plan().launches.size());
  }
}

TEST(Gpu, AttentionFitsWhenEverySizeIsOpen) {
  const std::string text =
      "q = input f32[2, m, d]\nk = input f32[2, d, n]\nv = input f32[2, n, c]\ns = matmul q k" +
      softmax_text("p", "s", 2) + "y = matmul p v\nreturn y";
  for (const char* arch : {"sm_80", "gfx1100", "subgroup64"})
    EXPECT_EQ(Compiled(text, {.arch = arch}).kinds(), "attention");
}

TEST(Gpu, RandomGraphsCompileOrAreRefusedByName) {
  constexpr int count = 60;
  int compiled = 0;
  for (uint64_t seed = 0; seed < count; ++seed) {
    try {
      compile(random::random_graph(seed, 7).graph, {.arch = seed % 2 == 0 ? "sm_80" : "gfx942"});
      ++compiled;
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), HasSubstr("has no kernel for")) << "seed " << seed;
    }
  }
  EXPECT_GT(compiled, count / 2);
}

TEST(Gpu, NamesEveryNodeThatHasNoKernel) {
  const std::string text = R"(
    x = input f64[9]
    slope = tanh x
    growth = exp x
    return slope, growth)";
  EXPECT_THAT(
      [&] { Compiled(text, {.arch = "gfx942"}); },
      ThrowsMessage<Error>(HasSubstr(
          "hip has no kernel for exp in float64 (node 'growth'); tanh in float64 (node 'slope')")));
}

TEST(Gpu, ATargetAndAnArchitectureMustAgree) {
  EXPECT_EQ(choose_arch("cuda", "native"), "sm_80");
  EXPECT_EQ(choose_arch("hip", "gfx90a"), "gfx90a");
  EXPECT_EQ(choose_arch(std::nullopt, "sm_90"), "sm_90");
  EXPECT_EQ(choose_arch("cpu", "native"), "native");
  EXPECT_THAT([] { choose_arch("opencl", "sm_90"); },
              ThrowsMessage<Error>(HasSubstr("expected one of subgroup32, subgroup64")));
  EXPECT_THROW(choose_arch("cpu", "sm_90"), Error);
  EXPECT_THROW(choose_arch("tpu", "native"), Error);
}

TEST(Gpu, DamagedModulesAreRefused) {
  std::vector<std::byte> code = encode_modules({{"first", "image"}});
  EXPECT_EQ(decode_modules(code).at("first"), "image");
  code.resize(code.size() / 2);
  EXPECT_THAT([&] { decode_modules(code); }, ThrowsMessage<Error>(HasSubstr("damaged")));
}

}  // namespace
}  // namespace gw
