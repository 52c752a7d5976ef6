#include "import/tensorflow/operators.h"

#include "base/error.h"

namespace gw::tensorflow {
namespace {

Operators all_operators() {
  Operators table;
  for (const auto family :
       {creation_operators, indexing_operators, linear_operators, plumbing_operators,
        pointwise_operators, resizing_operators, shape_operators, statistics_operators}) {
    Operators members = family();
    table.merge(members);
    ensure(members.empty(), "an operator is in two families");
  }
  return table;
}

}  // namespace

const Operator* find_operator(std::string_view type) {
  static const Operators table = all_operators();
  const auto found = table.find(type);
  return found == table.end() ? nullptr : &found->second;
}

}  // namespace gw::tensorflow
