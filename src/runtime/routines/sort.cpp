#include "runtime/routines/sort.h"

#include <array>
#include <numeric>

#include "base/checked.h"
#include "base/tensor.h"

namespace gw {
namespace {

template <typename Element, bool Descending>
class RowSorter {
 public:
  RowSorter(Sorter::Workspace<Element>& workspace, int64_t length, int64_t count)
      : ranking_(workspace.ranking),
        leaders_(workspace.leaders),
        length_(length),
        count_(count),
        groups_(ceil_divide(2 * count, block_length) * block_length) {
    ranking_.reserve(length);
  }

  void sort(const Element* row, int64_t* positions) {
    if constexpr (sizeof(Key) == 4) {
      if (count_ == 1 && length_ <= 256) return find_best(row, positions);
      if (count_ == 2 && length_ <= 64) return insert_each<2>(row, positions);
      if (count_ <= 4 && length_ <= 48) return insert_each<4>(row, positions);
    }
    const int64_t candidates = length_ > 2 * groups_ ? take_promising(row) : take_all(row);
    std::ranges::copy(ranking_.best(candidates, count_), positions);
  }

 private:
  using Key = KeyFor<Element>;
  using Limits = std::numeric_limits<Element>;
  static constexpr Element highest = Limits::has_infinity ? Limits::infinity() : Limits::max();
  static constexpr Element lowest = Limits::has_infinity ? -highest : Limits::min();

  // Better elements have smaller keys.
  static Key directed(Key key) { return Descending ? ~key : key; }
  static Key key_for(Element element) { return directed(key_of(element)); }
  // False if either is NaN.
  static bool beats(Element lhs, Element rhs) { return Descending ? lhs > rhs : lhs < rhs; }

  // For short rows. Both loops are reductions, which vectorise.
  void find_best(const Element* row, int64_t* position) {
    Key* const keys = ranking_.keys.data();
    const auto length = static_cast<int32_t>(length_);
    Key best = std::numeric_limits<Key>::max();
    for (int32_t i = 0; i < length; ++i) {
      const Key key = key_for(row[i]);
      keys[i] = key;
      best = key < best ? key : best;
    }
    int32_t from_end = 0;
    for (int32_t i = 0; i < length; ++i) {
      const int32_t here = keys[i] == best ? length - i : 0;
      from_end = here > from_end ? here : from_end;
    }
    *position = length - from_end;
  }

  // For short rows. The best so far stay in registers, each as a key above its position.
  template <int Kept>
  void insert_each(const Element* row, int64_t* positions) {
    Key* const keys = ranking_.keys.data();
    const int64_t length = length_;
    for (int64_t i = 0; i < length; ++i) keys[i] = key_for(row[i]);
    std::array<int64_t, Kept> best;
    best.fill(std::numeric_limits<int64_t>::max());
    for (int64_t i = 0; i < length; ++i) {
      int64_t word = int64_t{keys[i]} << 32 | i;
      for (int64_t& held : best) {
        const int64_t smaller = std::min(held, word);
        word ^= held ^ smaller;
        held = smaller;
      }
    }
    for (int i = 0; i < Kept; ++i) {
      if (i < count_) positions[i] = static_cast<Position>(best[i]);
    }
  }

  int64_t take_all(const Element* row) {
    std::transform(row, row + length_, ranking_.keys.begin(), [](Element x) { return key_for(x); });
    std::iota(ranking_.positions.begin(), ranking_.positions.begin() + length_, Position{0});
    return length_;
  }

  // The key of a number that at least `count_` elements equal or beat. The row is dealt into twice
  // as many groups, and the bar is set among the groups' best, so few other elements reach it.
  Key find_bar(const Element* row) {
    Element* const leaders = room_in(leaders_, groups_);
    std::fill_n(leaders, groups_, Descending ? lowest : highest);
    const int64_t run = block_length * std::min<int64_t>(length_ / groups_, 8);
    for (int64_t first = 0, group = 0; first + run <= length_; first += run) {
      std::array<Element, block_length> best;
      std::copy_n(leaders + group, block_length, best.begin());
      for (const Element* block = row + first; block < row + first + run; block += block_length) {
        for (int i = 0; i < block_length; ++i)
          best[i] = beats(block[i], best[i]) ? block[i] : best[i];
      }
      std::ranges::copy(best, leaders + group);
      group = group + block_length == groups_ ? 0 : group + block_length;
    }
    Key* const keys = ranking_.keys.data();
    std::transform(leaders, leaders + groups_, keys, [](Element x) { return key_for(x); });
    return bound_of_smallest(std::span<const Key>(keys, groups_), count_);
  }

  // Takes every element that may be among the best, and few others.
  int64_t take_promising(const Element* row) {
    constexpr int64_t stretch = 32 * block_length;
    const Key bar = find_bar(row);
    Key* const keys = ranking_.keys.data();
    Position* const positions = ranking_.positions.data();
    int64_t found = 0;
    int64_t at_bar_or_better = 0;
    for (int64_t first = 0; first < length_; first += stretch) {
      // Once there are enough, a later tie can't win. That matters where most elements are equal.
      const bool skips_ties =
          at_bar_or_better >= count_ && bar != key_for(Descending ? highest : lowest);
      const auto least = element_of<Element>(directed(skips_ties ? bar - 1 : bar));
      const auto passes = [least](Element element) { return !beats(least, element); };
      const int64_t end = found + find_passing(row, first, std::min(first + stretch, length_),
                                               passes, positions + found);
      for (; found < end; ++found) {
        keys[found] = key_for(row[positions[found]]);
        at_bar_or_better += keys[found] <= bar ? 1 : 0;
      }
    }
    return found;
  }

  Ranking<Key>& ranking_;
  std::vector<Element>& leaders_;
  int64_t length_;
  int64_t count_;
  int64_t groups_;
};

}  // namespace

template <typename Element, typename Read>
void Sorter::sort_as(const SortJob& job, const HostThreads& threads, const Read& read) {
  auto* const workspaces =
      room_in(std::get<std::vector<Workspace<Element>>>(workspaces_), threads.count());
  const double nanoseconds =
      static_cast<double>(job.rows) *
      (0.2 * static_cast<double>(job.length) + 8 * static_cast<double>(job.count));
  threads.share(job.rows, nanoseconds, [&](int64_t begin, int64_t end, int thread) {
    Workspace<Element>& workspace = workspaces[thread];
    const auto sort_with = [&](auto sorter) {
      for (int64_t row = begin; row < end; ++row)
        sorter.sort(read(row, workspace.converted), job.positions + row * job.count);
    };
    job.descending ? sort_with(RowSorter<Element, true>(workspace, job.length, job.count))
                   : sort_with(RowSorter<Element, false>(workspace, job.length, job.count));
  });
}

template <typename Stored, typename Element>
void Sorter::sort_stored(const SortJob& job, const HostThreads& threads) {
  sort_as<Element>(job, threads, [&](int64_t row, std::vector<Element>& spare) -> const Element* {
    const Stored* const stored = reinterpret_cast<const Stored*>(job.elements) + row * job.length;
    if constexpr (std::is_same_v<Stored, Element>) {
      return stored;
    } else {
      // Flipping the top bit gives unsigned numbers the order of signed ones.
      constexpr Element flip =
          sizeof(Stored) == sizeof(Element) ? std::numeric_limits<Element>::min() : 0;
      std::transform(stored, stored + job.length, room_in(spare, job.length),
                     [](Stored element) { return static_cast<Element>(element) ^ flip; });
      return spare.data();
    }
  });
}

void Sorter::run(const SortJob& job, const HostThreads& threads) {
  if (job.rows == 0 || job.count == 0) return;
  check_row_length(job.length);
  switch (job.dtype) {
    case DType::F32: return sort_stored<float, float>(job, threads);
    case DType::F64: return sort_stored<double, double>(job, threads);
    case DType::I8: return sort_stored<int8_t, int32_t>(job, threads);
    case DType::U8: return sort_stored<uint8_t, int32_t>(job, threads);
    case DType::I16: return sort_stored<int16_t, int32_t>(job, threads);
    case DType::U16: return sort_stored<uint16_t, int32_t>(job, threads);
    case DType::I32: return sort_stored<int32_t, int32_t>(job, threads);
    case DType::U32: return sort_stored<uint32_t, int32_t>(job, threads);
    case DType::I64: return sort_stored<int64_t, int64_t>(job, threads);
    case DType::U64: return sort_stored<uint64_t, int64_t>(job, threads);
    default: break;
  }
  // An f32 holds any of the other types. They are rare, as the compiler widens 16-bit floats.
  const Tensor all(job.dtype, {job.rows, job.length}, job.elements, nullptr);
  sort_as<float>(job, threads, [&](int64_t row, std::vector<float>& spare) {
    float* const converted = room_in(spare, job.length);
    for (int64_t i = 0; i < job.length; ++i)
      converted[i] = static_cast<float>(all.double_at(row * job.length + i));
    return converted;
  });
}

}  // namespace gw
