// Puts the best of some candidates in order, which sorting and suppression both need. It avoids
// branches on comparisons of two candidates, as those are mispredicted half of the time.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <span>
#include <type_traits>
#include <vector>

namespace gw {

// A place in a row.
using Position = uint32_t;
// Throws Error if a Position can't count so many elements.
void check_row_length(int64_t length);

// Loops over so many elements have a fixed length, so that compilers vectorise them.
constexpr int block_length = 16;

template <typename Element>
using KeyFor = std::conditional_t<sizeof(Element) == 4, int32_t, int64_t>;

// An integer that sorts as the element does. Both zeros have one key, and NaN has the largest.
template <typename Element>
KeyFor<Element> key_of(Element element) {
  using Key = KeyFor<Element>;
  const auto bits = std::bit_cast<Key>(element);
  if constexpr (std::is_integral_v<Element>) {
    return bits;
  } else {
    constexpr Key largest = std::numeric_limits<Key>::max();
    constexpr auto infinity = std::bit_cast<Key>(std::numeric_limits<Element>::infinity());
    const Key magnitude = bits & largest;
    const Key sign = bits >> std::numeric_limits<Key>::digits;
    return magnitude > infinity ? largest : (magnitude ^ sign) - sign;
  }
}

template <typename Element>
Element element_of(KeyFor<Element> key) {
  if constexpr (std::is_integral_v<Element>) {
    return key;
  } else {
    return key < 0 ? -std::bit_cast<Element>(-key) : std::bit_cast<Element>(key);
  }
}

// Writes the positions in [begin, end) whose elements pass a test, and returns how many they are.
// `found` needs room for them all. It is quickest where few pass.
template <typename Element, typename Test>
int64_t find_passing(const Element* row, int64_t begin, int64_t end, Test passes, Position* found) {
  int64_t count = 0;
  const auto append = [&](int64_t position) {
    found[count] = static_cast<Position>(position);
    count += passes(row[position]) ? 1 : 0;
  };
  for (; begin + block_length <= end; begin += block_length) {
    int any = 0;
    for (int i = 0; i < block_length; ++i) any |= passes(row[begin + i]) ? 1 : 0;
    if (any == 0) continue;
    for (int i = 0; i < block_length; ++i) append(begin + i);
  }
  for (; begin < end; ++begin) append(begin);
  return count;
}

// The first `count` elements of a buffer that only grows.
template <typename Element>
Element* room_in(std::vector<Element>& buffer, int64_t count) {
  if (std::ssize(buffer) < count) buffer.resize(count);
  return buffer.data();
}

// A bound with at most `count` keys below it, and at least `count` at or below it. It lies between
// the smallest key and the largest. `count` is from 1 to the number of keys.
template <typename Key>
Key bound_of_smallest(std::span<const Key> keys, int64_t count);

// Its memory lasts from row to row.
template <typename Key>
class Ranking {
 public:
  // Makes room for so many candidates, whose keys and positions the caller then writes.
  void reserve(int64_t candidates) {
    room_in(keys, candidates);
    room_in(positions, candidates);
  }
  // The positions of the `count` smallest keys among the first candidates, smallest first. Ties
  // keep their order. The candidates stay as they are.
  std::span<const Position> best(int64_t candidates, int64_t count);

  std::vector<Key> keys;
  std::vector<Position> positions;

 private:
  struct Entry {
    std::make_unsigned_t<Key> key;
    Position position;
  };

  void keep_smallest(std::span<const Key> all, int64_t count);
  void sort_by_rank(std::span<const Key> unsorted, const Position* places);
  void sort_by_radix(std::span<const Key> unsorted, const Position* places);

  std::vector<Key> kept_keys_;
  std::vector<Position> kept_positions_;
  std::vector<Entry> entries_;
  std::vector<Position> order_;
};

}  // namespace gw
