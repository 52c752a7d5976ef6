#include "fusion/softmax_between.h"

#include <algorithm>
#include <map>

#include "fusion/group.h"

namespace gw {
namespace {

// Keeps the search from every matmul of a graph linear.
constexpr size_t most_visited = 1024;

// The shortest path of operands from `start`, which it leaves out, to a wanted value. It passes
// through no anchor, and is empty if there is none.
std::vector<Value> path_back(Value start, bool (*is_wanted)(Value)) {
  std::map<Value, Value> reached_from;
  std::vector<Value> queue{start};
  for (size_t next = 0; next < std::min(queue.size(), most_visited); ++next) {
    const Value user = queue[next];
    for (const Value operand : user.operands()) {
      if (!reached_from.try_emplace(operand, user).second) continue;
      if (!is_anchor(operand)) queue.push_back(operand);
      if (!is_wanted(operand)) continue;
      std::vector<Value> path;
      for (Value step = operand; step != start; step = reached_from.at(step)) path.push_back(step);
      return {path.rbegin(), path.rend()};
    }
  }
  return {};
}

bool is_sum_of_exponentials(Value value) {
  const auto* reduce = value.as<Reduce>();
  if (!reduce || reduce->reduction != Reduction::Sum) return false;
  Value terms = value.operand(0);
  while (is_view(terms) || terms.is(Fn::Cast)) terms = terms.operand(0);
  return terms.is(Fn::Exp);
}

bool is_matmul(Value value) { return value.as<MatMul>() != nullptr; }

}  // namespace

std::optional<SoftmaxBetween> find_softmax_before(Value second) {
  std::vector<Value> path = path_back(second, is_sum_of_exponentials);
  if (path.empty()) return std::nullopt;
  const std::vector<Value> scores = path_back(path.back(), is_matmul);
  if (scores.empty()) return std::nullopt;
  return SoftmaxBetween{scores.back(), path.back(), std::move(path)};
}

}  // namespace gw
