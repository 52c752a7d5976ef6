#include "runtime/routines/fourier.h"

#include <gmock/gmock.h>

#include <complex>
#include <numbers>
#include <random>

#include "base/tensor.h"
#include "runtime/team.h"

namespace gw {
namespace {

Tensor noise(DType dtype, const Dims& dims) {
  std::mt19937 random(element_count(dims));
  Tensor x(dtype, dims);
  for (int64_t i = 0; i < x.count(); ++i)
    x.set_double(i, std::uniform_real_distribution(-1.0, 1.0)(random));
  return x;
}

struct Kind {
  bool inverse = false;
  bool onesided = false;
  const Tensor* window = nullptr;
};

Tensor transformed(FourierTransformer& transformer, const Tensor& x, Kind kind,
                   const HostThreads& threads = {}) {
  const int64_t length = x.dims()[1];
  Tensor terms(x.dtype(), {x.dims()[0], kind.onesided ? length / 2 + 1 : length, 2});
  std::fill_n(terms.mutable_data(), terms.byte_size(), std::byte{0xff});
  transformer.run({x.dtype(), x.data(), kind.window ? kind.window->data() : nullptr, x.dims()[0],
                   length, x.dims()[2] == 1, kind.inverse, terms.dims()[1], terms.mutable_data()},
                  threads);
  return terms;
}

std::complex<double> term_by_definition(const Tensor& x, Kind kind, int64_t row, int64_t k) {
  const int64_t length = x.dims()[1];
  const int64_t parts = x.dims()[2];
  const double step = (kind.inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(length);
  std::complex<double> sum;
  for (int64_t j = 0; j < length; ++j) {
    const int64_t first = (row * length + j) * parts;
    sum += std::complex(x.double_at(first), parts == 2 ? x.double_at(first + 1) : 0) *
           std::polar(1.0, step * static_cast<double>(j * k % length)) *
           (kind.window ? kind.window->double_at(j) : 1);
  }
  return kind.inverse ? sum / static_cast<double>(length) : sum;
}

// Of a long signal it checks a sample of the terms.
void expect_definition(FourierTransformer& transformer, const Tensor& x, Kind kind) {
  const Tensor terms = transformed(transformer, x, kind);
  const auto length = static_cast<double>(x.dims()[1]);
  const int64_t kept = terms.dims()[1];
  const double noise = 2e-14 * std::sqrt(length) / (kind.inverse ? length : 1);
  for (int64_t i = terms.count() / 2 - 1; i >= 0; i -= kept < 50 ? 1 : kept / 7 + 1) {
    const std::complex<double> want = term_by_definition(x, kind, i / kept, i % kept);
    const std::complex<double> got(terms.double_at(2 * i), terms.double_at(2 * i + 1));
    ASSERT_LE(std::abs(got - want), noise + (x.dtype() == DType::F32 ? 6e-8 * std::abs(want) : 0))
        << "term " << i << " of " << length << " with " << x.dims()[2] << " parts";
  }
}

TEST(Fourier, FollowsTheDefinitionAtEveryShortLength) {
  FourierTransformer transformer;
  for (int64_t length = 1; length < 50; ++length) {
    for (const int64_t parts : {1, 2}) {
      const Tensor x = noise(DType::F64, {2, length, parts});
      for (const Kind kind : {Kind{false, false}, {true, false}, {false, true}, {true, true}})
        expect_definition(transformer, x, kind);
    }
  }
}

TEST(Fourier, FollowsTheDefinitionAtLongLengths) {
  FourierTransformer transformer;
  for (const int64_t length : {400, 512, 1001, 2 * 509, 3375, 4096, 16381}) {
    for (const int64_t parts : {1, 2})
      expect_definition(transformer, noise(DType::F64, {1, length, parts}), {length % 2 == 1});
  }
}

TEST(Fourier, RoundsWindowedF32OnlyOnce) {
  FourierTransformer transformer;
  for (const int64_t length : {15, 34, 400}) {
    const Tensor window = noise(DType::F32, {length});
    for (const int64_t parts : {1, 2})
      expect_definition(transformer, noise(DType::F32, {3, length, parts}), {false, true, &window});
  }
}

TEST(Fourier, GivesZeroForAnEmptySum) {
  FourierTransformer transformer;
  EXPECT_EQ(transformed(transformer, Tensor(DType::F32, {3, 0, 1}), {.onesided = true}),
            Tensor(DType::F32, {3, 1, 2}));
}

TEST(Fourier, GivesTheSameBitsOnThreeThreads) {
  const Tensor x = noise(DType::F64, {60, 202, 1});
  FourierTransformer transformer;
  Team team(3, 8);
  EXPECT_EQ(transformed(transformer, x, {}, {team, 3}), transformed(transformer, x, {}));
}

}  // namespace
}  // namespace gw
