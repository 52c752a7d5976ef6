#include "base/tensor.h"

#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace gw {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

double decoded(DType dtype, int bits) {
  Tensor tensor(dtype, {});
  tensor.mutable_elements<uint16_t>()[0] = static_cast<uint16_t>(bits);
  return tensor.double_at(0);
}

int64_t as_integer(DType dtype, double value) {
  return Tensor::from_doubles(dtype, {}, {&value, 1}).integer_at(0);
}

TEST(Tensor, DecodesSixteenBitFloats) {
  EXPECT_EQ(decoded(DType::F16, 0x0001), 0x1p-24);
  EXPECT_EQ(decoded(DType::F16, 0x0400), 0x1p-14);
  EXPECT_EQ(decoded(DType::F16, 0xc100), -2.5);
  EXPECT_EQ(decoded(DType::F16, 0x7bff), 65504);
  EXPECT_EQ(decoded(DType::F16, 0x7c00), infinity);
  EXPECT_TRUE(std::isnan(decoded(DType::F16, 0x7c01)));
  for (int bits = 0; bits <= 0x7f80; ++bits) {
    ASSERT_EQ(decoded(DType::BF16, bits), std::bit_cast<float>(bits << 16));
  }
}

TEST(Tensor, RoundsToTheNearestSixteenBitFloatWithTiesToEven) {
  for (const auto& [dtype, largest] : {std::pair(DType::F16, 0x7bff), {DType::BF16, 0x7f7f}}) {
    for (int bits = 0; bits < largest; ++bits) {
      const double low = decoded(dtype, bits);
      const double high = decoded(dtype, bits + 1);
      const double middle = (low + high) / 2;
      ASSERT_EQ(round_to(dtype, std::nextafter(middle, 0)), low);
      ASSERT_EQ(round_to(dtype, -std::nextafter(middle, infinity)), -high);
      ASSERT_EQ(round_to(dtype, middle), bits % 2 == 0 ? low : high);
    }
  }
  EXPECT_EQ(round_to(DType::F16, 65519), 65504);
  EXPECT_EQ(round_to(DType::F16, 65520), infinity);
  EXPECT_TRUE(std::signbit(round_to(DType::F16, -1e-30)));
  EXPECT_TRUE(std::isnan(round_to(DType::BF16, std::nan(""))));
}

TEST(Tensor, FloatsTruncateAndSaturate) {
  EXPECT_EQ(as_integer(DType::I32, -2.9), -2);
  EXPECT_EQ(as_integer(DType::U8, -1), 0);
  EXPECT_EQ(as_integer(DType::I8, 1000), 127);
  EXPECT_EQ(as_integer(DType::I64, infinity), std::numeric_limits<int64_t>::max());
  EXPECT_EQ(as_integer(DType::I16, std::nan("")), 0);
  EXPECT_EQ(as_integer(DType::Bool, 0.25), 1);
}

TEST(Tensor, IntegersWrapAndStayExact) {
  EXPECT_EQ(Tensor::from_integers(DType::I8, {}, Dims{200}).integer_at(0), -56);
  EXPECT_EQ(Tensor::from_integers(DType::Bool, {}, Dims{256}).integer_at(0), 1);
  EXPECT_EQ(Tensor::from_integers(DType::U64, {}, Dims{-1}).double_at(0), 0x1p64);
  constexpr int64_t odd = (int64_t{1} << 53) + 1;
  EXPECT_EQ(Tensor::from_integers(DType::I64, {}, Dims{odd}).integer_at(0), odd);
}

TEST(Tensor, ViewsShareAndEqualityIsOfBits) {
  const Tensor zeros(DType::F32, {2, 3});
  EXPECT_EQ(zeros.reshaped({6}).data(), zeros.data());
  EXPECT_NE(zeros.reshaped({6}), zeros);
  Tensor other(DType::F32, {2, 3});
  EXPECT_EQ(other, zeros);
  other.set_double(5, -0.0);
  EXPECT_NE(other, zeros);
}

TEST(Tensor, RefusesImpossibleSizes) {
  EXPECT_THAT([] { Tensor(DType::F32, {2, -1}); },
              testing::ThrowsMessage<Error>(testing::StrEq("a tensor can't have the size -1")));
  EXPECT_THROW(Tensor(DType::F32, {1LL << 40, 1LL << 40}), Error);
}

}  // namespace
}  // namespace gw
