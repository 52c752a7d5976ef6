#include "runtime/routines/ranking.h"

#include <array>
#include <numeric>
#include <utility>

#include "base/error.h"

namespace gw {
namespace {

// Up to so many keys, comparing every pair is quicker than a radix sort.
template <typename Key>
constexpr int64_t most_ranked = sizeof(Key) == 4 ? 128 : 64;

template <typename Key>
using Ranks = std::array<int32_t, most_ranked<Key>>;

// For each key, how many are smaller.
template <typename Key>
void find_ranks(std::span<const Key> keys, Ranks<Key>& ranks) {
  constexpr int width = block_length / 2;
  for (size_t first = 0; first < keys.size(); first += width) {
    std::array<Key, width> block;
    for (size_t i = 0; i < width; ++i) block[i] = keys[std::min(first + i, keys.size() - 1)];
    std::array<int32_t, width> smaller{};
#ifdef __clang__
#pragma clang loop vectorize(disable)  // The inner loop is the one to vectorise.
#endif
    for (const Key other : keys) {
      for (int i = 0; i < width; ++i) smaller[i] += other < block[i] ? 1 : 0;
    }
    std::ranges::copy(smaller, &ranks[first]);
  }
}

template <typename Key>
std::pair<Key, Key> range_of(std::span<const Key> keys) {
  Key low = keys[0];
  Key high = keys[0];
  for (const Key key : keys) {
    low = key < low ? key : low;
    high = key > high ? key : high;
  }
  return {low, high};
}

template <typename Key, typename Test>
int64_t count_passing(std::span<const Key> keys, Test passes) {
  Position count = 0;  // Narrow, so that a vector holds more.
  for (const Key key : keys) count += passes(key) ? 1 : 0;
  return count;
}

}  // namespace

void check_row_length(int64_t length) {
  if (length > std::numeric_limits<Position>::max())
    fail("a row of {} elements is too long to put in order", length);
}

template <typename Key>
Key bound_of_smallest(std::span<const Key> keys, int64_t count) {
  if (keys.size() <= 2 * block_length) {
    Ranks<Key> ranks;
    find_ranks(keys, ranks);
    constexpr Key lowest = std::numeric_limits<Key>::min();
    Key bound = lowest;
    for (size_t i = 0; i < keys.size(); ++i)
      bound = std::max(bound, ranks[i] < count ? keys[i] : lowest);
    return bound;
  }
  auto [low, high] = range_of(keys);
  while (low < high) {
    const Key middle = std::midpoint(low, high);
    const int64_t within = count_passing(keys, [middle](Key key) { return key <= middle; });
    if (within == count) return middle;
    low = within < count ? middle + 1 : low;
    high = within < count ? high : middle;
  }
  return low;
}

template <typename Key>
std::span<const Position> Ranking<Key>::best(int64_t candidates, int64_t count) {
  count = std::min(count, candidates);
  if (count == 0) return {};
  std::span<const Key> unsorted(keys.data(), candidates);
  const Position* places = positions.data();
  if (candidates > count + count / 2 + 2 * block_length) {
    keep_smallest(unsorted, count);
    unsorted = {kept_keys_.data(), static_cast<size_t>(count)};
    places = kept_positions_.data();
  }
  room_in(order_, std::ssize(unsorted));
  std::ssize(unsorted) <= most_ranked<Key> ? sort_by_rank(unsorted, places)
                                           : sort_by_radix(unsorted, places);
  return {order_.data(), static_cast<size_t>(count)};
}

template <typename Key>
void Ranking<Key>::keep_smallest(std::span<const Key> all, int64_t count) {
  const Key bound = bound_of_smallest(all, count);
  int64_t ties = count - count_passing(all, [bound](Key key) { return key < bound; });
  Key* const to_keys = room_in(kept_keys_, count);
  Position* const found = room_in(kept_positions_, std::ssize(all));
  find_passing(all.data(), 0, std::ssize(all), [bound](Key key) { return key <= bound; }, found);
  for (int64_t i = 0, kept = 0; kept < count; ++i) {
    const Position candidate = found[i];
    if (all[candidate] == bound && ties-- <= 0) continue;
    to_keys[kept] = all[candidate];
    found[kept++] = positions[candidate];
  }
}

template <typename Key>
void Ranking<Key>::sort_by_rank(std::span<const Key> unsorted, const Position* places) {
  Ranks<Key> ranks;
  find_ranks(unsorted, ranks);
  // Equal keys have one rank, and take the places from it on.
  std::array<uint8_t, most_ranked<Key>> taken{};
  for (size_t i = 0; i < unsorted.size(); ++i) order_[ranks[i] + taken[ranks[i]]++] = places[i];
}

// The lowest digit goes first. Only the digits in which keys differ take a pass.
template <typename Key>
void Ranking<Key>::sort_by_radix(std::span<const Key> unsorted, const Position* places) {
  using Unsigned = std::make_unsigned_t<Key>;
  constexpr int widest_digit = 11;
  const size_t size = unsorted.size();
  Entry* from = room_in(entries_, 2 * std::ssize(unsorted));
  Entry* to = from + size;
  const auto lowest = static_cast<Unsigned>(range_of(unsorted).first);
  Unsigned used = 0;
  for (size_t i = 0; i < size; ++i) {
    from[i] = {static_cast<Unsigned>(unsorted[i]) - lowest, places[i]};
    used |= from[i].key;
  }
  const int digit_bits = size < size_t{1} << widest_digit ? 8 : widest_digit;
  const Unsigned mask = (Unsigned{1} << digit_bits) - 1;
  std::array<Position, 1 << widest_digit> starts;
  while (used != 0) {
    const int shift = std::countr_zero(used);
    used &= ~(mask << shift);
    std::fill_n(starts.begin(), mask + 1, 0);
    for (size_t i = 0; i < size; ++i) ++starts[(from[i].key >> shift) & mask];
    std::exclusive_scan(starts.begin(), starts.begin() + mask + 1, starts.begin(), Position{0});
    for (size_t i = 0; i < size; ++i) to[starts[(from[i].key >> shift) & mask]++] = from[i];
    std::swap(from, to);
  }
  for (size_t i = 0; i < size; ++i) order_[i] = from[i].position;
}

template int32_t bound_of_smallest(std::span<const int32_t>, int64_t);
template int64_t bound_of_smallest(std::span<const int64_t>, int64_t);
template class Ranking<int32_t>;
template class Ranking<int64_t>;

}  // namespace gw
