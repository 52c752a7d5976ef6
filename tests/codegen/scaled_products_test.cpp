// Floats that are multiplied as codes, held to the bounds of docs/precision.md.
#include "schedule/schedule.h"
#include "target/target.h"
#include "tests/codegen/weight_bytes.h"
#include "tests/support/compiled.h"

namespace gw {
namespace {

struct Arithmetic {
  std::string arch;
  Compute compute;
  double bound;  // Of a sum's error, as a share of the sum of its terms' magnitudes.
};

std::vector<Arithmetic> runnable_arithmetics() {
  const Target native = find_target("native");
  std::vector<Arithmetic> all;
  const auto add = [&](const std::string& arch, bool has_words, bool has_bytes) {
    if (has_words) all.push_back({arch, Compute::Fp16, 0x1p-10});
    if (has_bytes) all.push_back({arch, Compute::Int8, 0x1p-6});
  };
  add("x86-64", native.machine == "x86_64", false);
  add("x86-64-v2", false, native.has("ssse3"));
  add("x86-64-v3", native.has("avx2"), native.has("avx2"));
  const bool has_vnni = native.has("avx512vnni") || native.has("avxvnni");
  add("native", has_vnni, has_vnni || native.has("dotprod"));
  return all;
}

// Small products would otherwise stay in f32. A `share` of 1 is the dearest schedule.
CompileOptions with_codes(const Arithmetic& arithmetic, double share = 0) {
  const auto pick = [=](const Kernel&, const ScheduleContext&, const std::vector<Candidate>& all) {
    std::vector<size_t> found;
    for (size_t i = 0; i < all.size(); ++i) {
      if (compute_of(operand_type_of(all[i].schedule)) == arithmetic.compute) found.push_back(i);
    }
    return found.empty() ? 0 : found[std::lround(share * (std::ssize(found) - 1))];
  };
  return {.arch = arithmetic.arch, .compute = arithmetic.compute, .pick_schedule = pick};
}

std::string_view compute_used(const Compiled& compiled) {
  return compiled.plan().launches.back().compute;
}

// The length of the first output's error, over that of the output.
double drift(const Compiled& compiled, const NamedTensors& inputs) {
  const Tensor got = compiled.run(inputs)[0];
  const Tensor want = compiled.reference(inputs)[0];
  double error = 0;
  double length = 0;
  for (int64_t i = 0; i < want.count(); ++i) {
    error = std::hypot(error, got.double_at(i) - want.double_at(i));
    length = std::hypot(length, want.double_at(i));
  }
  return error / length;
}

constexpr int64_t rows = 13;
constexpr int64_t depth = 300;
constexpr int64_t columns = 37;

using Change = std::function<double(int64_t row, int64_t column, double value)>;

Tensor matrix(int64_t height, int64_t width, uint64_t seed, const Change& change) {
  Tensor tensor = random_tensor(DType::F32, {height, width}, seed);
  if (change) rewrite(tensor, [&](int64_t i, double x) { return change(i / width, i % width, x); });
  return tensor;
}

std::string matmul_text(const Tensor& weights) {
  return fmt::format(
      "x = input f32[n, {0}]\nw = constant f32[{0}, {1}] [{2}]\ny = matmul x w\nreturn y", depth,
      columns, fmt::join(doubles_of(weights), ", "));
}

// Divides each row, or each column, by the mean of its elements other than 0.
std::vector<double> evened(std::vector<double> sizes, bool by_row, std::vector<double>& means) {
  const auto line = [&](size_t i) { return by_row ? i / columns : i % columns; };
  means.assign(by_row ? depth : columns, 0);
  std::vector<double> counts(means.size());
  for (size_t i = 0; i < sizes.size(); ++i) counts[line(i)] += sizes[i] > 0 ? 1 : 0;
  for (size_t i = 0; i < sizes.size(); ++i)
    means[line(i)] += sizes[i] / std::max(counts[line(i)], 1.0);
  for (size_t i = 0; i < sizes.size(); ++i) sizes[i] /= sizes[i] > 0 ? means[line(i)] : 1;
  return sizes;
}

// A weight other than 0 counts as the largest of its column, once the rows are evened out.
std::vector<double> counted_magnitudes(const Tensor& w) {
  std::vector<double> sizes = doubles_of(w);
  for (double& size : sizes) size = std::abs(size);
  std::vector<double> of_columns;
  std::vector<double> of_rows;
  sizes = evened(evened(sizes, false, of_columns), true, of_rows);
  std::vector<double> largest(columns);
  for (size_t i = 0; i < sizes.size(); ++i)
    largest[i % columns] = std::max(largest[i % columns], sizes[i]);
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] > 0)
      sizes[i] = largest[i % columns] * of_columns[i % columns] * of_rows[i / columns];
  }
  return sizes;
}

void expect_within_bound(const Tensor& got, const Tensor& x, const Tensor& w, double bound) {
  const std::vector<double> counted = counted_magnitudes(w);
  for (int64_t i = 0; i < got.count(); ++i) {
    double sum = 0;
    double magnitude = 0;
    for (int64_t k = 0; k < depth; ++k) {
      const double left = x.double_at(i / columns * depth + k);
      sum += left * w.double_at(k * columns + i % columns);
      magnitude += std::abs(left) * counted[k * columns + i % columns];
    }
    ASSERT_NEAR(got.double_at(i), sum, bound * magnitude) << "element " << i;
  }
}

TEST(ScaledProducts, KeepTheirBoundOnHardInputs) {
  const auto times_at = [](int64_t place, double factor, bool is_column) -> Change {
    return [=](int64_t row, int64_t column, double x) {
      return (is_column ? column : row) % 97 == place ? x * factor : x;
    };
  };
  const std::vector<std::pair<std::string, Change>> lefts{
      {"plain", nullptr},
      {"outlying channels", times_at(5, 1e4, true)},
      {"outliers upon outliers",
       [](int64_t, int64_t column, double x) {
         return column < 9 ? x * std::pow(100, column) : x;
       }},
      {"rows of any magnitude",
       [](int64_t row, int64_t, double x) { return x * std::pow(10, 4 * row - 26); }},
      {"the largest sums", [](int64_t, int64_t, double) { return -3; }},
      {"mostly zeros", [](int64_t row, int64_t, double x) { return x > 0.5 && row > 0 ? x : 0; }}};
  const std::vector<std::pair<std::string, Change>> rights{
      {"plain", nullptr},
      {"zeros for the outliers", times_at(5, 0, false)},
      {"tiny weights for the outliers", times_at(5, 1e-4, false)},
      {"zeros for them in some columns",
       [](int64_t row, int64_t column, double x) { return row % 97 == 5 && column % 2 ? 0 : x; }},
      {"a weight far above its column",
       [](int64_t row, int64_t column, double x) { return row == 9 && column == 4 ? 400 : x; }},
      {"outlying rows", times_at(50, 1e4, false)},
      {"columns of any magnitude",
       [](int64_t, int64_t column, double x) { return x * std::pow(10, column % 9 - 4); }},
      {"the largest sums", [](int64_t, int64_t, double) { return 7; }}};
  for (const Arithmetic& arithmetic : runnable_arithmetics()) {
    for (const auto& [right, change_weights] : rights) {
      const Tensor w = matrix(depth, columns, 1, change_weights);
      const Compiled compiled(matmul_text(w), with_codes(arithmetic));
      ASSERT_EQ(compute_used(compiled), to_string(arithmetic.compute)) << right;
      for (const auto& [left, change] : lefts) {
        SCOPED_TRACE(
            fmt::format("{} times {}: {}", left, right, compiled.plan().launches[0].schedule));
        const Tensor x = matrix(rows, depth, 2, change);
        expect_within_bound(compiled.run({{"x", x}})[0], x, w, arithmetic.bound);
      }
    }
  }
}

TEST(ScaledProducts, LetNanAndInfinityThroughTheirOwnRowsAlone) {
  const Tensor w = matrix(depth, columns, 1, [](int64_t row, int64_t column, double x) {
    return row == 7 && column == 3 ? 0 : std::copysign(0.1, x) + x;
  });
  const Tensor clean = matrix(rows, depth, 2, nullptr);
  const Tensor x = matrix(rows, depth, 2, [](int64_t row, int64_t column, double value) -> double {
    if (row == 4 || (row == 1 && column == 299)) return NAN;
    if (row == 2 && column == 7) return INFINITY;
    return row == 3 && column % 200 == 0 ? -INFINITY : value;
  });
  for (const Arithmetic& arithmetic : runnable_arithmetics()) {
    const Compiled compiled(matmul_text(w), with_codes(arithmetic));
    compiled.expect_values({{"x", x}}, 4 * arithmetic.bound);
    const std::vector<double> got = doubles_of(compiled.run({{"x", x}})[0]);
    const std::vector<double> want = doubles_of(compiled.run({{"x", clean}})[0]);
    EXPECT_TRUE(std::equal(got.begin() + 5 * columns, got.end(), want.begin() + 5 * columns));
  }
}

TEST(ScaledProducts, LeaveWeightsWithAnOutlierOrAnInfinityInF32) {
  for (const double odd : {1e6, 1e30, static_cast<double>(INFINITY)}) {
    const Tensor w = matrix(depth, columns, 1, [&](int64_t row, int64_t column, double x) {
      return row == 290 && column == 30 ? odd : x;
    });
    for (const Arithmetic& arithmetic : runnable_arithmetics()) {
      const Compiled compiled(matmul_text(w), with_codes(arithmetic));
      EXPECT_EQ(compute_used(compiled), "fp32") << odd;
    }
  }
}

TEST(ScaledProducts, HalfOfTheChannelsMayBeFarLargerThanTheRest) {
  const Tensor x = matrix(rows, depth, 2, [](int64_t, int64_t column, double value) {
    return column % 2 == 0 ? 300 * value : value;
  });
  // The odd columns make up for that, or ignore those channels.
  for (const double factor : {1.0 / 300, 0.0}) {
    const Tensor w = matrix(depth, columns, 1, [&](int64_t row, int64_t column, double value) {
      return row % 2 == 0 && (factor == 0 ? column % 2 == 1 : column > 0) ? factor * value : value;
    });
    for (const Arithmetic& arithmetic : runnable_arithmetics()) {
      const Compiled compiled(matmul_text(w), with_codes(arithmetic));
      const Tensor got = compiled.run({{"x", x}})[0];
      const Tensor want = compiled.reference({{"x", x}})[0];
      // Each of those sums has up to 300 terms of about 1/3.
      for (int64_t i = 0; i < got.count(); ++i) {
        if (i % columns % 2 == 0) continue;
        ASSERT_NEAR(got.double_at(i), want.double_at(i), 100 * arithmetic.bound) << factor;
      }
    }
  }
}

TEST(ScaledProducts, AChannelMayBeFarLargerInOneGroupAlone) {
  const Tensor w = matrix(128, 128, 1, [](int64_t row, int64_t column, double x) {
    return row == 3 && column < 64 ? 1e-5 * x : x;
  });
  const std::string text = fmt::format(R"(x = input f32[1, 9, 9, 256]
                                          w = constant f32[1, 1, 128, 128] [{}]
                                          y = conv x w groups=2
                                          return y)",
                                       fmt::join(doubles_of(w), ", "));
  for (const Arithmetic& arithmetic : runnable_arithmetics()) {
    const Compiled compiled(text, with_codes(arithmetic));
    NamedTensors inputs = compiled.inputs();
    rewrite(inputs.at("x"), [](int64_t i, double x) { return i % 256 == 3 ? 1e5 * x : x; });
    EXPECT_LT(drift(compiled, inputs), arithmetic.bound);
  }
}

TEST(Bf16Products, AreTheSumsOfRoundedOperands) {
  if (!find_target("native", /*rounds_to_bf16=*/true).has("avx512bf16")) GTEST_SKIP();
  for (const auto& [left, right, product] :
       {std::tuple("n, 300", "300, 37", "matmul {} {}"),
        {"2, n, 9, 24", "3, 3, 12, 40", "conv {} {} before=[1, 1] after=[1, 0] groups=2"}}) {
    const std::string start =
        fmt::format("x = input f32[{}]\nw = constant f32[{}] random 1\n", left, right);
    const auto text = [&](const char* lhs, const char* rhs) {
      return "y = " + fmt::format(fmt::runtime(product), lhs, rhs) + "\nreturn y";
    };
    const Graph rounded = parse_graph(start + R"(a = cast x bf16
                                                 b = cast w bf16
                                                 c = cast a f32
                                                 d = cast b f32
                                                 )" +
                                      text("c", "d"));
    for (const double share : {0.0, 0.7}) {
      const Compiled compiled(start + text("x", "w"), with_codes({"native", Compute::Bf16}, share));
      ASSERT_THAT(compiled.plan().launches.back().schedule, testing::HasSubstr("vdpbf16ps"));
      const NamedTensors inputs = compiled.inputs({{"n", 19}});
      expect_close(compiled.run(inputs), interpret(rounded, inputs), kernel_tolerance);
      EXPECT_EQ(compiled.run(inputs, 7), compiled.run(inputs, 1));
    }
  }
}

const std::array other_products{// Transposed rows, a prologue, and two matrices with one epilogue.
                                R"(x = input f32[70, 45]
       a = constant f32[70, 50] random 1
       b = constant f16[70, 50] random 2
       c = cast b f32
       t = transpose x [1, 0]
       r = max t 0
       p = matmul r a
       q = matmul r c
       y = add p q
       return y)",
                                R"(x = input f32[3, n, 1100]
       w = constant f32[3, 1100, 24] random 1
       y = matmul x w
       return y)",
                                R"(x = input f32[2, n, 9, 21]
       w = constant f32[3, 2, 21, 20] random 1
       y = conv x w before=[1, 1] after=[1, 0] strides=[1, 2] dilations=[2, 1]
       return y)",
                                R"(x = input f32[1, 6, 5, 270]
       w = constant f32[3, 3, 270, 33] random 1
       y = conv x w before=[1, 1] after=[1, 1]
       return y)",
                                R"(x = input f32[2, n, 5, 120]
       w = constant f32[3, 3, 40, 75] random 1
       y = conv x w before=[1, 1] after=[1, 1] groups=3
       return y)",
                                R"(x = input f32[1, n, 16]
       w = constant f32[37, 16, 24] random 1
       y = conv x w before=[18] after=[18]
       return y)"};

TEST(ScaledProducts, GiveTheValuesAndTheSameBitsUnderAnySchedule) {
  for (const Arithmetic& arithmetic : runnable_arithmetics()) {
    for (const char* text : other_products) {
      for (const double share : {0.0, 0.7}) {
        const Compiled compiled(text, with_codes(arithmetic, share));
        SCOPED_TRACE(compiled.plan().launches.back().schedule);
        ASSERT_EQ(compute_used(compiled), to_string(arithmetic.compute)) << text;
        NamedTensors inputs = compiled.inputs({{"n", 19}});
        rewrite(inputs.at("x"), [](int64_t i, double x) { return i % 1009 == 0 ? 200 * x : x; });
        EXPECT_LT(drift(compiled, inputs), 2 * arithmetic.bound);
        EXPECT_EQ(compiled.run(inputs, 7), compiled.run(inputs, 1));
      }
    }
  }
}

std::string attention_text(const std::string& queries, const std::string& keys, int size) {
  return fmt::format(R"(q = input f32[2, {0}, {2}]
                        k = input f32[2, {2}, {1}]
                        v = input f32[2, {1}, {2}]
                        mask = input f32[2, {0}, {1}]
                        p = matmul q k
                        s = add p mask)",
                     queries, keys, size) +
         softmax_text("w", "s", 2) + "y = matmul w v\nreturn y";
}

TEST(ScaledAttention, KeepsItsBoundAtAnySizesWithTheSameBits) {
  for (const Arithmetic& arithmetic : runnable_arithmetics()) {
    if (arithmetic.compute != Compute::Fp16) continue;
    for (const auto& [queries, keys, size, share] :
         {std::tuple("n", "m", 64, 0.0), {"n", "m", 16, 0.6}, {"77", "301", 80, 0.0}}) {
      const Compiled compiled(attention_text(queries, keys, size), with_codes(arithmetic, share));
      SCOPED_TRACE(compiled.plan().launches[0].schedule);
      ASSERT_EQ(compute_used(compiled), "fp16");
      for (const auto& [n, m] : {std::pair(3, 40), {50, 1}, {61, 515}}) {
        const NamedTensors inputs = compiled.inputs({{"n", n}, {"m", m}});
        EXPECT_LT(drift(compiled, inputs), arithmetic.bound);
        EXPECT_EQ(compiled.run(inputs, 7), compiled.run(inputs, 1));
      }
    }
  }
}

TEST(ScaledAttention, OutliersAndMaskedKeysCoarsenNothing) {
  constexpr int64_t keys = 300;
  constexpr int64_t size = 32;
  for (const Arithmetic& arithmetic : runnable_arithmetics()) {
    if (arithmetic.compute != Compute::Fp16) continue;
    const Compiled compiled(attention_text("50", "300", size), with_codes(arithmetic));
    // Each factor is by key, or query, and by channel.
    using Factor = std::function<double(int64_t, int64_t)>;
    const auto scaled = [&](const Factor& q, const Factor& k, const Factor& v) {
      NamedTensors inputs = compiled.inputs();
      rewrite(inputs.at("q"), [&](int64_t i, double x) { return x * q(i / size, i % size); });
      rewrite(inputs.at("k"),
              [&](int64_t i, double x) { return x * k(i % keys, i / keys % size); });
      rewrite(inputs.at("v"),
              [&](int64_t i, double x) { return x * v(i / size % keys, i % size); });
      rewrite(inputs.at("mask"), [](int64_t i, double) { return i % 3 == 0 ? -INFINITY : 0; });
      return inputs;
    };
    const Factor same = [](int64_t, int64_t) { return 1; };
    const auto channel = [](double factor) -> Factor {
      return [=](int64_t, int64_t place) { return place == 5 ? factor : 1; };
    };
    const Factor if_masked = [](int64_t key, int64_t) { return key % 3 == 0 ? 1e6 : 1; };
    const auto half = [](double factor) -> Factor {
      return [=](int64_t, int64_t place) { return place % 2 == 0 ? factor : 1; };
    };
    const NamedTensors plain = scaled(same, same, same);
    EXPECT_GT(drift(compiled, plain), 1e-5);  // So it does take the codes.
    EXPECT_EQ(compiled.run(scaled(same, if_masked, if_masked)), compiled.run(plain));
    for (const NamedTensors& inputs :
         {scaled(channel(1e4), channel(1e-4), same), scaled(channel(1e-4), channel(1e4), same),
          scaled(same, same, channel(1e4)), scaled(same, same, channel(NAN)),
          scaled(channel(NAN), same, same), scaled(half(1e3), half(1e-3), same),
          scaled(same, same, half(1e3)),
          scaled(same, same, [](int64_t, int64_t) { return 1e-30; })})
      compiled.expect_values(inputs, arithmetic.bound);
  }
}

TEST(ScaledAttention, ManySmallWeightsCountBesideALargeOne) {
  for (const Arithmetic& arithmetic : runnable_arithmetics()) {
    if (arithmetic.compute != Compute::Fp16) continue;
    const Compiled compiled(attention_text("50", "256", 32), with_codes(arithmetic));
    NamedTensors inputs = compiled.inputs();
    rewrite(inputs.at("q"), [](int64_t, double) { return 0; });
    rewrite(inputs.at("v"), [](int64_t, double) { return 1; });
    rewrite(inputs.at("mask"), [](int64_t i, double) { return i % 256 == 0 ? 11.2 : 0; });
    EXPECT_LT(drift(compiled, inputs), arithmetic.bound);
  }
}

TEST(ScaledProducts, StoreNoWeightWiderThanItWas) {
  for (const Arithmetic& arithmetic : runnable_arithmetics()) {
    for (const auto& [type, bytes] : {std::pair("f32", 4.0), {"i8", 1.0}, {"u4", 0.5}}) {
      const Tensor codes = random_tensor(DType::I8, {512, 192}, 1, 16);
      const Compiled compiled(fmt::format(R"(
        x = input f32[n, 512]
        codes = constant {}[512, 192] [{}]
        zero = constant f32[1, 192] 7
        scale = constant f32[1, 192] random 2
        wide = cast codes f32
        centred = sub wide zero
        w = mul centred scale
        y = matmul x w
        return y)",
                                          type, fmt::join(integers_of(codes), ", ")),
                              with_codes(arithmetic));
      SCOPED_TRACE(compiled.plan().launches[0].schedule);
      ASSERT_EQ(compute_used(compiled), to_string(arithmetic.compute));
      const double code_bytes = arithmetic.compute == Compute::Int8 ? 1 : 2;
      EXPECT_LT(weight_bytes(compiled), 1.1 * 512 * 192 * std::min(bytes, code_bytes));
      for (const int64_t height : {1, 2, 3, 20})
        EXPECT_LT(drift(compiled, compiled.inputs({{"n", height}})), arithmetic.bound) << height;
    }
  }
}

TEST(ScaledProducts, LeaveAGatherFromTiedWeightsExact) {
  for (const Arithmetic& arithmetic : runnable_arithmetics()) {
    const std::string text = R"(
      ids = input i64[20]
      table = constant f32[192, 64] random 1
      x = gather table ids axis=0
      turned = transpose table [1, 0]
      y = matmul x turned
      return x, y)";
    const Compiled compiled(text, with_codes(arithmetic));
    ASSERT_EQ(compute_used(compiled), to_string(arithmetic.compute));
    EXPECT_EQ(compiled.run(compiled.inputs())[0], Compiled(text).run(compiled.inputs())[0]);
  }
}

}  // namespace
}  // namespace gw
