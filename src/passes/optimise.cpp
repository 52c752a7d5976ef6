#include "passes/optimise.h"

#include "passes/loops.h"
#include "passes/quantised_weights.h"
#include "passes/rules.h"
#include "passes/widen.h"

namespace gw {

Graph optimise(const Graph& graph, const Progress& progress, bool keeps_products) {
  using namespace passes;
  // This puts the weights that a loop carries beside the products that read them.
  const std::optional<Graph> lightened = lighten_loops(graph);
  // A product's arithmetic is settled first, as folding would make small weights floats.
  const Graph typed = rewrite(
      widen_arithmetic(lightened ? *lightened : graph),
      std::vector<Rule>{fix_depth, fold_batch_into_rows, normalise_weights, multiply_as_integers},
      progress);

  std::vector<Rule> rules;
  for (const auto family :
       {view_rules, indexing_rules, algebra_rules, folding_rules, layout_rules, affine_rules}) {
    for (const Rule& rule : family()) rules.push_back(rule);
  }
  const Graph simplified = hoist_from_loops(rewrite(typed, rules, progress), rules, progress);

  // These come last: a reshape can't be sunk, and a nested concat hides its operands.
  rules.insert(rules.end(),
               {transpose_to_reshape, nest_concat, split_wide_concat, requantise_without_division});
  if (!keeps_products) std::ranges::copy(product_form_rules(), std::back_inserter(rules));
  return rewrite(simplified, rules, progress);
}

}  // namespace gw
