#include "runtime/routines/sort.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <random>

#include "base/tensor.h"
#include "runtime/team.h"

namespace gw {
namespace {

bool is_less(const Tensor& x, int64_t lhs, int64_t rhs) {
  if (x.dtype() == DType::U64) return x.elements<uint64_t>()[lhs] < x.elements<uint64_t>()[rhs];
  if (!is_float(x.dtype())) return x.integer_at(lhs) < x.integer_at(rhs);
  if (std::isnan(x.double_at(lhs))) return false;
  return std::isnan(x.double_at(rhs)) || x.double_at(lhs) < x.double_at(rhs);
}

// One sorter takes each count in turn, in both directions.
void expect_stable_order(const Tensor& x, const Dims& counts, const HostThreads& threads = {}) {
  const int64_t rows = x.dims()[0];
  const int64_t length = x.dims()[1];
  Sorter sorter;
  for (const bool descending : {false, true}) {
    std::vector<Dims> orders(rows, Dims(length));
    for (int64_t row = 0; row < rows; ++row) {
      std::iota(orders[row].begin(), orders[row].end(), 0);
      const auto beats = [&](int64_t lhs, int64_t rhs) {
        if (descending) std::swap(lhs, rhs);
        return is_less(x, row * length + lhs, row * length + rhs);
      };
      std::ranges::sort(orders[row], [&](int64_t lhs, int64_t rhs) {
        return beats(lhs, rhs) || (!beats(rhs, lhs) && lhs < rhs);
      });
    }
    for (const int64_t count : counts) {
      if (count > length) continue;
      Dims want;
      for (const Dims& order : orders)
        want.insert(want.end(), order.begin(), order.begin() + count);
      Dims got(rows * count, -1);
      sorter.run({x.dtype(), x.data(), rows, length, descending, count, got.data()}, threads);
      ASSERT_EQ(got, want) << count << " of " << length << " " << to_string(x.dtype())
                           << (descending ? ", descending" : "");
    }
  }
}

Tensor random_bits(DType dtype, const Dims& dims) {
  std::mt19937 random(dims[1]);
  Tensor x(dtype, dims);
  for (std::byte& byte : std::span(x.mutable_data(), x.byte_size()))
    byte = static_cast<std::byte>(random());
  return x;
}

TEST(Sort, OrdersEveryTypeAtEachLength) {
  using enum DType;
  for (const DType dtype : {F32, F64, F16, BF16, I8, U8, I16, U16, I32, U32, I64, U64}) {
    for (const int64_t length : {0, 1, 7, 33, 48, 64, 65, 128, 129, 700})
      expect_stable_order(random_bits(dtype, {2, length}), {0, 1, 2, 3, 4, 9, 17, 100, length});
  }
}

TEST(Sort, OrdersLongRows) {
  for (const DType dtype : {DType::F32, DType::I64})
    expect_stable_order(random_bits(dtype, {1, 5003}), {1, 50, 1000, 2500, 5003});
}

TEST(Sort, KeepsTheOrderOfTiesAmongExtremes) {
  const std::vector<double> pool{0.0, -0.0, -INFINITY, INFINITY, NAN, -NAN, 1e-45, -1, 1};
  std::mt19937 random(1);
  for (const DType dtype : {DType::F32, DType::F64, DType::I32, DType::I64}) {
    for (const int64_t length : {20, 1300}) {
      // In each row but the last, one value is nearly everywhere.
      Tensor x(dtype, {std::ssize(pool) + 1, length});
      for (int64_t i = 0; i < x.count(); ++i) {
        const bool is_usual = i / length < pool.size() && random() % 100 != 0;
        x.set_double(i, pool[is_usual ? i / length : random() % pool.size()]);
      }
      expect_stable_order(x, {1, 2, 4, 12, 40, 600, length});
    }
  }
}

TEST(Sort, FindsTheBestOfRowsThatAreInOrderOrPeriodic) {
  Tensor x(DType::F32, {3, 2000});
  for (int i = 0; i < 2000; ++i) {
    x.set_double(i, i);
    x.set_double(2000 + i, -i);
    x.set_double(4000 + i, (i % 16) * 1e4 + i);
  }
  expect_stable_order(x, {1, 5, 8, 70});
}

TEST(Sort, SharesRowsBetweenThreads) {
  Team team(3, 8);
  expect_stable_order(random_bits(DType::I16, {200, 90}), {2, 90}, {team, 3});
}

}  // namespace
}  // namespace gw
