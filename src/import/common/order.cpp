#include "import/common/order.h"

#include <cstdint>

#include "base/error.h"
#include "base/limits.h"

namespace gw {

void check_node_count(int64_t nodes) {
  if (nodes > limits::source_nodes)
    fail_unsupported("the model has, or expands to, more than {} nodes", limits::source_nodes);
}

// A depth-first search on a stack of its own, since a chain of nodes can be very long.
std::vector<size_t> dependency_order(const Needs& needs, const std::vector<size_t>& roots,
                                     const std::function<std::string(size_t)>& describe) {
  check_node_count(std::ssize(needs));
  enum class State : uint8_t { New, Open, Done };
  struct Visit {
    size_t node;
    size_t next_need = 0;
  };
  std::vector<State> states(needs.size(), State::New);
  std::vector<Visit> stack;
  const auto visit = [&](size_t node) {
    if (states[node] == State::Open) {
      fail("{}: it is part of a cycle, so it needs its own result", describe(node));
    }
    if (states[node] == State::Done) return;
    states[node] = State::Open;
    stack.push_back({node});
  };
  std::vector<size_t> order;
  for (const size_t root : roots) {
    visit(root);
    while (!stack.empty()) {
      const size_t node = stack.back().node;
      if (const size_t position = stack.back().next_need++; position < needs[node].size()) {
        visit(needs[node][position]);
      } else {
        states[node] = State::Done;
        order.push_back(node);
        stack.pop_back();
      }
    }
  }
  return order;
}

}  // namespace gw
