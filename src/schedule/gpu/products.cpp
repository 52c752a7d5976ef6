// The candidates of matmuls, convolutions and attention.
#include "base/error.h"
#include "fusion/lane_costs.h"
#include "schedule/gpu/candidates.h"
#include "schedule/gpu/layouts.h"
#include "schedule/gpu/tiles.h"

namespace gw::gpu_schedule {
namespace {

// With an instruction or a layout other than the usual one, only the cheapest tiles are listed.
constexpr size_t tiles_for_other_choices = 8;

struct Product {
  ProductSize size;
  Arithmetic arithmetic;
  bool left_along_depth;
  std::vector<const Formula*> rights;
};

bool reads_better_along_rows(const Formula& matrix) {
  return !reads_better_along(matrix, row_coordinate, column_coordinate);
}

void add_other_directions(std::vector<Costed<MatMul>>& listed) {
  Costed<MatMul> left = listed.front();
  left.cost *= other_direction_cost;
  Costed<MatMul> right = left;
  left.schedule.left_along_depth = !left.schedule.left_along_depth;
  for (Right& operand : right.schedule.rights) operand.along_depth = !operand.along_depth;
  listed.insert(listed.end(), {left, right});
}

std::vector<Costed<MatMul>> tiled(const Product& product, const ScheduleContext& context) {
  const auto layouts = layouts_of(product.rights, context, /*is_tiled=*/true);
  std::vector<Costed<MatMul>> listed;
  for (const Instruction* instruction : context.gpu_instructions) {
    if (!instruction->is_legal(context.target, product.arithmetic)) continue;
    const double instruction_cost = listed.empty() ? 1 : other_instruction_cost;
    auto tiles = tiles_for(product.size, *instruction, product.arithmetic, *context.target.gpu);
    for (const auto& [rights, layout_cost] : layouts) {
      if (!listed.empty()) tiles.resize(std::min(tiles.size(), tiles_for_other_choices));
      for (const auto& [tile, cost] : tiles) {
        listed.push_back(
            {{tile, product.left_along_depth, rights}, cost * instruction_cost * layout_cost});
      }
    }
  }
  ensure(!listed.empty(), "a product has no instruction, or no tile that fits the GPU");
  add_other_directions(listed);
  return listed;
}

// Each of `groups` has its share of a part's columns.
void add_part(Product& product, const Products& part, int64_t groups) {
  product.size.columns.push_back(floor_div(part.epilogue.extent(column_coordinate), groups));
  product.size.rights = std::max(product.size.rights, static_cast<int>(part.rhs.size()));
  for (const Formula& matrix : part.rhs) product.rights.push_back(&matrix);
}

Candidates direct(const ConvStage& stage, const ScheduleContext& context, double factor) {
  Candidates listed;
  for (const auto& [rights, cost] :
       layouts_of({stage.products.rhs.data()}, context, /*is_tiled=*/false)) {
    for (const int threads : workgroup_sizes)
      listed.push_back(
          {{threads, Conv{Window{rights[0]}}}, factor * cost * workgroup_cost(threads)});
  }
  return listed;
}

}  // namespace

Candidates candidates(const MatMulStage& stage, const ScheduleContext& context,
                      std::optional<DType> half) {
  Product product{.size = {stage.lhs.extent(batch_coordinate), stage.lhs.extent(row_coordinate)},
                  .arithmetic = {stage.parts[0].dtype, half},
                  .left_along_depth = reads_better_along_rows(stage.lhs)};
  for (const Products& part : stage.parts) add_part(product, part, 1);
  Candidates listed;
  for (const auto& [matmul, cost] : tiled(product, context))
    listed.push_back({{matmul.tile.threads(), matmul}, cost});
  return listed;
}

// A direct convolution takes one plain sum of operands as they are. So where that is the usual
// algorithm its tiled rivals don't round either, and elsewhere it is listed only if it agrees.
Candidates candidates(const ConvStage& stage, const ScheduleContext& context,
                      std::optional<DType> half) {
  const Products& products = stage.products;
  const bool has_one_sum = products.rhs.size() == 1;
  const bool is_usually_direct = has_one_sum && has_narrow_groups(stage);
  const bool may_be_direct =
      has_one_sum && !half && provably_at_most(1, stage.input.output_shape.back()) &&
      provably_at_most(products.rhs[0].extent(row_coordinate), longest_plain_sum);
  Candidates listed;
  if (is_usually_direct || may_be_direct)
    listed = direct(stage, context, is_usually_direct ? 1 : other_algorithm_cost);

  Product product{.size = {stage.groups, products.epilogue.extent(row_coordinate)},
                  .arithmetic = {products.dtype, is_usually_direct ? std::nullopt : half},
                  .left_along_depth = has_long_channel_runs(stage)};
  add_part(product, products, stage.groups);
  for (const auto& [matmul, cost] : tiled(product, context)) {
    listed.push_back({{matmul.tile.threads(), Conv{matmul}},
                      cost * (is_usually_direct ? other_algorithm_cost : 1)});
  }
  return listed;
}

Candidates candidates(const AttentionStage& stage, const ScheduleContext& context,
                      std::optional<DType> half) {
  const Product product{.size = {.matrices = stage.score.extent(batch_coordinate),
                                 .rows = stage.score.extent(row_coordinate),
                                 .columns = {stage.values.extent(column_coordinate)},
                                 .is_attention = true},
                        .arithmetic = {DType::F32, half},
                        .left_along_depth = reads_better_along_rows(stage.queries),
                        .rights = {&stage.keys, &stage.values}};
  Candidates listed;
  for (const auto& [matmul, cost] : tiled(product, context)) {
    const Attention attention{matmul.tile, product.size.rights_at_once(matmul.tile.columns),
                              matmul.left_along_depth, matmul.rights[0], matmul.rights[1]};
    listed.push_back({{matmul.tile.threads(), attention}, cost});
  }
  return listed;
}

}  // namespace gw::gpu_schedule
