// Every scalar function and cast on every element type, and the accuracy of our own functions.
#include <bit>
#include <limits>

#include "base/error.h"
#include "codegen/maths/arithmetic.h"
#include "tests/support/compiled.h"

namespace gw {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr std::array all_types{DType::F32,        DType::F64,    DType::F16,       DType::BF16,
                               DType::I8,         DType::U8,     DType::I16,       DType::U16,
                               DType::I32,        DType::U32,    DType::I64,       DType::U64,
                               DType::Bool,       DType::I4,     DType::U4,        DType::F8E4M3FN,
                               DType::F8E4M3FNUZ, DType::F8E5M2, DType::F8E5M2FNUZ};

Tensor edge_values(DType dtype) {
  if (is_float(dtype)) {
    std::vector<double> values{NAN};
    for (const double magnitude :
         {0.0,        0x1p-24,     0x1.8p-17, 0x1p-10, 0x1.8p-9, 1.0625, 7.5,     248.0,   464.0,
          465.0,      61440.0,     0.3,       0.5,     1.0,      1.5,    2.0,     2.5,     3.0,
          1 + 0x1p-8, 1 + 0x1p-11, 127.9,     128.0,   255.5,    256.0,  32768.0, 65519.0, 65520.0,
          0x1p23 + 1, 0x1p31,      0x1p32,    0x1p63,  0x1p64,   3e38,   infinity}) {
      values.insert(values.end(), {magnitude, -magnitude});
    }
    return Tensor::from_doubles(dtype, {std::ssize(values)}, values);
  }
  std::vector<int64_t> values{0,   1,   -1, 2, -2, 7, -7, INT64_MAX, INT64_MIN, (1 << 24) + 1,
                              257, 2049};
  for (const int bits : {7, 8, 15, 16, 31, 32}) {
    const int64_t power = int64_t{1} << bits;
    values.insert(values.end(), {power - 1, power, -power});
  }
  return Tensor::from_integers(dtype, {std::ssize(values)}, values);
}

// `tolerance` is relative to each element alone, since edge values have no typical magnitude.
void expect_each_close(const Tensor& got, const Tensor& want, double tolerance) {
  ASSERT_EQ(got.dims(), want.dims());
  if (!is_float(want.dtype())) return expect_close(got, want, 0);
  for (int64_t i = 0; i < want.count(); ++i) {
    const double expected = want.double_at(i);
    const double allowed = std::isfinite(expected) ? tolerance * std::abs(expected) : 0;
    ASSERT_THAT(got.double_at(i), testing::NanSensitiveDoubleNear(expected, allowed))
        << "element " << i;
  }
}

double last_place(DType dtype) {
  return dtype == DType::F16    ? 0x1p-10
         : dtype == DType::BF16 ? 0x1p-7
         : dtype == DType::F32  ? 4e-7
                                : 1e-15;
}

// Runs each statement on all pairs of edge values `a` and `b`, and returns how many the type takes.
int check_statements(DType dtype, const std::vector<std::string>& statements, double tolerance) {
  const Tensor edges = edge_values(dtype);
  const std::string start = fmt::format(R"(
    a = input {0}[{1}, 1]
    b = input {0}[{1}]
    wide_a = cast a f64
    wide_b = cast b f64
    same = equal wide_a wide_b
  )",
                                        to_string(dtype), edges.count());
  std::string text = start;
  std::vector<std::string> names;
  std::vector<std::string> taken;
  for (const std::string& statement : statements) {
    try {
      parse_graph(start + "y = " + statement + "\nreturn y");
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("doesn't take"));
      continue;
    }
    names.push_back(fmt::format("y{}", names.size()));
    taken.push_back(statement);
    text += fmt::format("{} = {}\n", names.back(), statement);
  }
  text += fmt::format("return {}", fmt::join(names, ", "));

  const NamedTensors inputs{{"a", edges.reshaped({edges.count(), 1})}, {"b", edges}};
  const std::vector<Tensor> got = Compiled(text).run(inputs);
  const std::vector<Tensor> want = interpret(parse_graph(text), inputs);
  for (size_t i = 0; i < taken.size(); ++i) {
    SCOPED_TRACE(fmt::format("{} on {}", taken[i], to_string(dtype)));
    expect_each_close(got[i], want[i], tolerance);
  }
  return static_cast<int>(taken.size());
}

TEST(Arithmetic, EveryFunctionOnEveryType) {
  for (const DType dtype : all_types) {
    std::vector<std::string> statements;
    int refused_by_gpus = 0;
    for (int number = static_cast<int>(Fn::Neg); number <= static_cast<int>(Fn::Select); ++number) {
      const auto fn = static_cast<Fn>(number);
      constexpr std::array operands{"b", "a b", "same a b"};
      if (is_testing_a_gpu() && codegen::needs_library(fn, dtype)) {
        ++refused_by_gpus;
      } else {
        statements.push_back(fmt::format("{} {}", to_string(fn), operands[arity(fn) - 1]));
      }
    }
    const int accepted = is_only_stored(dtype)  ? 1
                         : is_float(dtype)      ? 28
                         : dtype == DType::Bool ? 8
                                                : 19;
    EXPECT_EQ(check_statements(dtype, statements, last_place(dtype)),
              accepted + (partner_in_bits(dtype) ? 1 : 0) - refused_by_gpus);
  }
}

TEST(Arithmetic, EveryCastIsExact) {
  std::vector<std::string> statements;
  for (const DType dtype : all_types)
    statements.push_back(fmt::format("cast b {}", to_string(dtype)));
  for (const DType dtype : all_types)
    EXPECT_EQ(check_statements(dtype, statements, 0), all_types.size());
}

TEST(Arithmetic, WideIntegersAreRoundedToBf16Once) {
  for (const DType dtype : {DType::I32, DType::U32, DType::I64, DType::U64}) {
    std::vector<int64_t> values;
    // Ties of both parities and their neighbours, as near as the reference's f64 tells them apart.
    for (int shift = 1; shift + 9 < bit_width(dtype); ++shift) {
      for (const int64_t tie : {257, 259, 509, 511}) {
        for (const int64_t step : {-1, 0, 1}) {
          const int64_t value = (tie << shift) + (step << std::max(shift - 40, 0));
          values.insert(values.end(), {value, -value});
        }
      }
    }
    const Compiled compiled(
        fmt::format("x = input {}[n]\ny = cast x bf16\nreturn y", to_string(dtype)));
    compiled.expect_values({{"x", Tensor::from_integers(dtype, {std::ssize(values)}, values)}}, 0);
  }
}

TEST(Arithmetic, PowersAreWithinOnePlaceOverTheWholeRange) {
  std::vector<double> bases;
  std::vector<double> exponents;
  for (uint32_t bits = 1; bits < 0x7F80'0000;) {
    const float base = std::bit_cast<float>(bits);
    // The results go from below the subnormal numbers to past the largest.
    const double logarithm = std::fmod(static_cast<double>(bases.size()) * 0.737, 285) - 153;
    bases.push_back(base);
    exponents.push_back(static_cast<float>(logarithm / std::log2(static_cast<double>(base))));
    bits += std::abs(base - 1) < 0.01 ? 7 : 30'011;
  }
  const auto tensor = [](const std::vector<double>& values) {
    return Tensor::from_doubles(DType::F32, {std::ssize(values)}, values);
  };
  const Tensor y = Compiled("a = input f32[n]\nb = input f32[n]\ny = pow a b\nreturn y")
                       .run({{"a", tensor(bases)}, {"b", tensor(exponents)}})[0];
  int64_t misrounded = 0;
  for (int64_t i = 0; i < y.count(); ++i) {
    const auto want = static_cast<float>(std::pow(bases[i], exponents[i]));
    const auto got = static_cast<float>(y.double_at(i));
    misrounded += got != want;
    ASSERT_EQ(std::nextafter(want, got), got) << bases[i] << " to the " << exponents[i];
  }
  EXPECT_LE(misrounded, y.count() / 1000);
}

struct Function {
  std::string name;
  double (*exact)(double);
};
const std::vector<Function> functions{{"exp", std::exp}, {"tanh", std::tanh}, {"erf", std::erf}};

// The architectures with and without fused multiply-add round differently.
std::vector<std::string> architectures() {
#ifdef __x86_64__
  return {"native", "x86-64"};
#else
  return {"native"};
#endif
}

Tensor apply(const std::string& name, const Tensor& x, const std::string& arch = "native") {
  const std::string text = fmt::format("x = input f32[n]\ny = {} x\nreturn y", name);
  return Compiled(text, {.arch = arch}).run({{"x", x}})[0];
}

// Evenly spaced bit patterns of both signs: closely between 2^-8 and 128, and sparsely elsewhere.
Tensor sweep() {
  std::vector<double> values;
  for (uint32_t bits = 0x0080'0000; bits < 0x7F80'0000;) {
    const double x = std::bit_cast<float>(bits);
    values.insert(values.end(), {x, -x});
    bits += x > 0x1p-8 && x < 128 ? 127 : 32'771;
  }
  return Tensor::from_doubles(DType::F32, {std::ssize(values)}, values);
}

TEST(Transcendental, StaysWithinItsStatedError) {
  const Tensor x = sweep();
  for (const std::string& arch : architectures()) {
    for (const auto& [name, exact] : functions) {
      const Tensor y = apply(name, x, arch);
      double worst = 0;
      double largest = 0;
      for (int64_t i = 0; i < x.count(); ++i) {
        const double want = exact(x.double_at(i));
        const double got = y.double_at(i);
        largest = std::max(largest, std::abs(got));
        if (got == static_cast<float>(want)) continue;
        // Subnormal results have fewer bits.
        const double error = std::abs(got - want) / std::max(std::abs(want), 0x1p-126);
        worst = std::isnan(error) ? infinity : std::max(worst, error);
      }
      EXPECT_LE(worst, 4e-7) << name << " on " << arch;
      EXPECT_EQ(largest, name == "exp" ? infinity : 1) << name << " on " << arch;
    }
  }
}

TEST(Transcendental, TheRarerFunctionsAreWithinOnePlace) {
  const Tensor x = sweep();
  const std::vector<Function> rarer{{"log", std::log},   {"sin", std::sin},   {"cos", std::cos},
                                    {"asin", std::asin}, {"acos", std::acos}, {"atan", std::atan}};
  for (const auto& [name, exact] : rarer) {
    const Tensor y = apply(name, x);
    int64_t wrong = 0;
    for (int64_t i = 0; i < x.count(); ++i) {
      const double want = exact(x.double_at(i));
      const double got = y.double_at(i);
      wrong +=
          !(std::isnan(want) ? std::isnan(got) : std::abs(got - want) <= 0x1p-23 * std::abs(want));
    }
    EXPECT_EQ(wrong, 0) << name;
  }
}

TEST(Transcendental, SigmoidStaysWithinItsStatedError) {
  const std::string text = R"(
    x = input f32[n]
    one = constant f32[] [1]
    power = exp x
    sum = add power one
    y = div one sum
    return y)";
  const Tensor x = sweep();
  const std::vector<double> ends{infinity, -infinity, 0, NAN};
  for (const std::string& arch : architectures()) {
    const Compiled compiled(text, {.arch = arch});
    const Tensor y = compiled.run({{"x", x}})[0];
    double worst = 0;
    for (int64_t i = 0; i < x.count(); ++i) {
      const double want = 1 / (1 + std::exp(x.double_at(i)));
      const double error = std::abs(y.double_at(i) - want);
      if (want >= 0x1p-126 || !(error <= want * 1.001)) worst = std::fmax(worst, error / want);
      ASSERT_FALSE(std::isnan(error));
    }
    EXPECT_LE(worst, 4e-7) << arch;
    const Tensor special = compiled.run({{"x", Tensor::from_doubles(DType::F32, {4}, ends)}})[0];
    EXPECT_THAT(std::vector(special.elements<float>().begin(), special.elements<float>().end()),
                testing::ElementsAre(0, 1, 0.5, testing::IsNan()));
  }
}

TEST(Transcendental, IsExactAtSpecialValues) {
  const std::vector<double> values{0.0, -0.0, infinity, -infinity, 200, -200, 3e38, -3e38, NAN};
  const Tensor x = Tensor::from_doubles(DType::F32, {std::ssize(values)}, values);
  for (const auto& [name, exact] : functions) {
    const Tensor y = apply(name, x);
    for (int64_t i = 0; i < x.count(); ++i) {
      const double want = static_cast<float>(exact(values[i]));
      SCOPED_TRACE(fmt::format("{}({})", name, values[i]));
      EXPECT_THAT(y.double_at(i), testing::NanSensitiveDoubleNear(want, 0));
      if (want == 0) EXPECT_EQ(std::signbit(y.double_at(i)), std::signbit(want));
    }
  }
}

}  // namespace
}  // namespace gw
