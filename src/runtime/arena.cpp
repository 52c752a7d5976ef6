#include "runtime/arena.h"

#include <algorithm>
#include <tuple>

#include "base/checked.h"
#include "format/pages.h"

namespace gw {
namespace {

class Allocator {
 public:
  int64_t top() const { return top_; }

  int64_t allocate(int64_t bytes) {
    if (bytes == 0) return 0;
    const auto merit = [&](const Hole& hole) {
      return std::tuple(hole.end - hole.begin >= bytes, hole.freed_at, hole.begin - hole.end);
    };
    const auto best = std::ranges::max_element(holes_, {}, merit);
    if (best == holes_.end() || best->end - best->begin < bytes) return grow(bytes);
    const int64_t offset = best->begin;
    best->begin += bytes;
    if (best->begin == best->end) holes_.erase(best);
    return offset;
  }

  void release(int64_t offset, int64_t bytes, size_t time) {
    if (bytes == 0) return;
    Hole merged{offset, offset + bytes, time};
    std::erase_if(holes_, [&](const Hole& hole) {
      if (hole.end != merged.begin && hole.begin != merged.end) return false;
      merged = {std::min(hole.begin, merged.begin), std::max(hole.end, merged.end), time};
      return true;
    });
    holes_.push_back(merged);
  }

 private:
  struct Hole {
    int64_t begin;
    int64_t end;
    size_t freed_at;
  };

  int64_t grow(int64_t bytes) {
    int64_t offset = top_;
    if (const auto last = std::ranges::find(holes_, top_, &Hole::end); last != holes_.end()) {
      offset = last->begin;
      holes_.erase(last);
    }
    top_ = checked_add(offset, bytes);
    return offset;
  }

  std::vector<Hole> holes_;
  int64_t top_ = 0;
};

// The temporaries that each launch is the first and the last to name.
struct Lifetimes {
  std::vector<std::vector<int>> born;
  std::vector<std::vector<int>> dead;
};

Lifetimes lifetimes_of(const Plan& plan, const Phase& phase) {
  const size_t count = plan.launches.size();
  std::vector<size_t> first(plan.buffers.size(), count);
  std::vector<size_t> last(plan.buffers.size());
  for (size_t time = 0; time < count; ++time) {
    for (const int buffer : plan.launches[time].buffers) {
      first[buffer] = std::min(first[buffer], time);
      last[buffer] = time;
    }
  }
  Lifetimes lifetimes{std::vector<std::vector<int>>(count), std::vector<std::vector<int>>(count)};
  for (const int buffer : phase.temporaries) {
    if (first[buffer] == count) continue;
    lifetimes.born[first[buffer]].push_back(buffer);
    lifetimes.dead[last[buffer]].push_back(buffer);
  }
  return lifetimes;
}

}  // namespace

int64_t padded_bytes(const Size& size, const Bindings& bindings) {
  constexpr auto line = static_cast<int64_t>(cache_line_bytes);
  return checked_add(std::max<int64_t>(evaluate(size, bindings), 0), line - 1) / line * line;
}

ArenaLayout plan_arena(const Plan& plan, const Phase& phase, const Bindings& bindings) {
  const auto [born, dead] = lifetimes_of(plan, phase);
  ArenaLayout layout{.offsets = std::vector<int64_t>(plan.buffers.size()),
                     .sizes = std::vector<int64_t>(plan.buffers.size())};
  std::vector<int64_t>& bytes = layout.sizes;
  Allocator allocator;
  for (size_t time = 0; time < plan.launches.size(); ++time) {
    for (const int buffer : born[time]) {
      bytes[buffer] = padded_bytes(plan.buffers[buffer].bytes, bindings);
      layout.offsets[buffer] = allocator.allocate(bytes[buffer]);
    }
    for (const int buffer : dead[time]) {
      allocator.release(layout.offsets[buffer], bytes[buffer], time);
    }
  }
  for (size_t time = phase.first_launch; time < phase.end_launch; ++time) {
    layout.scratch_bytes =
        std::max(layout.scratch_bytes, padded_bytes(plan.launches[time].scratch_bytes, bindings));
  }
  layout.bytes = allocator.top();
  return layout;
}

}  // namespace gw
