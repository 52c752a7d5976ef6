#include "fusion/lower.h"

#include <algorithm>

#include "fusion/cost.h"
#include "fusion/lane_costs.h"
#include "fusion/matmul_roles.h"
#include "fusion/planes.h"
#include "fusion/score_bound.h"
#include "fusion/stages.h"

namespace gw {
namespace {

// A kernel's products round their operands only if they all may, and to one type.
std::optional<DType> shared_operand_type(std::span<const Value> members) {
  std::set<std::optional<DType>> types;
  for (const Value member : members) {
    if (is_product(member.op())) types.insert(operand_type_of(member.op()));
  }
  return types.size() == 1 ? *types.begin() : std::nullopt;
}

// Whether lanes along neither of a reduction's coordinates are nearly all filled and contiguous.
bool is_strided_either_way(const Formula& body) {
  const double ideal = cost_of(body, roots_of(body)) / typical_lanes;
  return std::ranges::all_of(body.coordinates, [&](const Coordinate& axes) {
    return LaneCosts(body, axes.back(), static_cast<int>(typical_lanes)).total() > ideal + 1;
  });
}

// Builds the formulas of one kernel.
class Lowering {
 public:
  Lowering(const Placements& placements, std::function<bool(Value)> is_result)
      : placements_(placements), is_result_(std::move(is_result)) {}

  // A copy reads its value from where it already is.
  Lowered loop(const Group& group, bool is_copy) {
    const Value root = group.root();
    const Formula body =
        build(root.shape(), {axis_range(0, root.rank())},
              [&](FormulaBuilder& builder, const Index& index) {
                store(builder, group, walk(builder, group, [&](Value) {
                        return is_copy ? builder.read(root, index) : builder.compute(root, index);
                      }));
              });
    note_results(group);
    return finish("pointwise", LoopStage{body}, root.count() * operations(body));
  }

  Lowered reduction(const Group& group) {
    const Axes& reduced = group.root().as<Reduce>()->axes;
    Axes kept = axis_range(0, group.root().rank());
    std::erase_if(kept, [&](int axis) { return std::ranges::count(reduced, axis) > 0; });

    ReduceStage stage;
    stage.body = build(
        group.loop_shape(), {kept, reduced}, [&](FormulaBuilder& builder, const Index& index) {
          const Exprs exprs = walk(builder, group, numbered_anchors(builder));
          for (const Value anchor : anchors_of(group)) {
            const Value source = anchor.operand(0);
            const ExprId value =
                group.contains(source) ? exprs.at(source) : builder.read(source, index);
            builder.formula.values.push_back(value);
          }
          store(builder, group, exprs);
        });
    for (const Value anchor : anchors_of(group)) {
      stage.passes.push_back(first_possible_pass(stage, stage.body.values[stage.passes.size()]));
      stage.reductions.push_back(anchor.as<Reduce>()->reduction);
    }
    stage.lanes_across_rows = reads_better_along(stage.body, 0, 1, same_along(stage.body, 1));
    if (is_strided_either_way(stage.body)) note_transposes(group.loop_shape());
    note_results(group);
    const Size flops =
        product(group.loop_shape()) * (operations(stage.body) + stage.reductions.size());
    return finish("reduce", std::move(stage), flops);
  }

  Lowered matmul(const std::vector<const Group*>& groups) {
    const Value root = groups[0]->root();
    MatMulStage stage{matrix(root.operand(0), batch_rank_of(root)), {}};
    Size flops;
    for (const Group* group : groups) {
      stage.parts.push_back(products(*group, batch_rank_of(root)));
      flops += matmul_flops(group->root()) * stage.parts.back().rhs.size();
    }
    return finish("matmul", std::move(stage), flops);
  }

  Lowered conv(const Group& group) {
    const Value root = group.root();
    const Conv& conv = *root.as<Conv>();
    const Shape& weights = root.operand(1).shape();
    const Size flops = 2 * root.count() * product(std::span(weights).first(weights.size() - 1));
    Products sums = products(group, 0);
    sums.has_many_rows = !is_static(spatial(root.shape()));
    // Pixels of a few channels are cheaper to turn into planes than to leave a vector nearly idle.
    const bool has_thin_pixels = provably_at_most(root.operand(0).size(-1), 2 * few_channels) &&
                                 provably_at_most(root.size(-1), few_channels);
    const bool keeps_planes = (has_thin_pixels || lies_in_planes(root.operand(0))) &&
                              can_run_on_planes(root) && prefers_planes(root) &&
                              may_write_planes(root, sums.epilogue);
    if (conv.groups == 1 && reads_one_pixel(conv.geometry) && !keeps_planes) {
      if (loads_crosswise(sums.epilogue)) note_transposes(root.shape());
      return finish("conv", MatMulStage{strided_pixels(root), {std::move(sums)}}, flops);
    }
    // A convolution's tiles never span images.
    if (conv.groups == 1 && root.size(0) != 1 && reads_whole_images(root)) {
      const Value images = root.operand(0);
      Formula rows = operand(images, {{}, {0}, axis_range(1, images.rank())});
      return finish("conv", MatMulStage{std::move(rows), {std::move(sums)}}, flops);
    }
    SlidingInput input = sliding(root, conv.geometry, conv.fill, sums.epilogue);
    if (root.size(-1) == conv.groups && root.operand(1).size(-2) == 1) {
      return finish(
          "conv",
          WindowStage{std::move(input), sums.dtype, Reduction::Sum, sums.rhs[0], sums.epilogue},
          flops);
    }
    return finish("conv", ConvStage{std::move(input), conv.groups, std::move(sums)}, flops);
  }

  Lowered window(const Group& group) {
    const Value root = group.root();
    const Window& window = *root.as<Window>();
    Formula after = epilogue(group, 0);
    WindowStage stage{sliding(root, window.geometry, 0, after), compute_type(root.dtype()),
                      window.reduction, std::nullopt, std::move(after)};
    return finish("window", std::move(stage), root.count() * element_count(window.geometry.window));
  }

  Lowered attention(const Group& group) {
    const Value second = group.root();
    const Group scoring{.members = group.attention->score};
    const Value first = scoring.root();
    const auto [first_rank, second_rank] = *shared_batch_ranks(first, second);
    AttentionStage stage{.queries = matrix(first.operand(0), first_rank),
                         .keys = right_operand(first, first_rank),
                         .values = right_operand(second, second_rank),
                         .zero_rows = group.attention->zero_rows,
                         .epilogue = epilogue(group, second_rank)};
    stage.score =
        build(first.shape(), matrix_roles(first.rank(), first_rank),
              [&](FormulaBuilder& builder, const Index&) {
                const ExprId score =
                    walk(builder, scoring, numbered_anchors(builder)).at(scoring.members.back());
                builder.formula.values.push_back(score);
              });
    if (const auto bound = add_score_bound(stage.score, stage.score.values[0]))
      stage.score.values.push_back(*bound);
    footprint_.computed.insert(group.attention->softmax.begin(), group.attention->softmax.end());
    stage.operand_type = shared_operand_type(std::array{first, second});
    return finish("attention", std::move(stage), matmul_flops(first) + matmul_flops(second));
  }

  Lowered scan(const Group& group) {
    const Value root = group.root();
    const Scan& scan = *root.as<Scan>();
    Axes others = axis_range(0, root.rank());
    std::erase(others, scan.axis);
    const Formula body = build(
        root.shape(), {others, {scan.axis}}, [&](FormulaBuilder& builder, const Index& index) {
          builder.formula.values.push_back(builder.read(root.operand(0), index));
          store(builder, group, walk(builder, group, numbered_anchors(builder)));
        });
    note_results(group);
    return finish("scan", ScanStage{body, scan.reduction}, root.count() * (operations(body) + 1));
  }

  Lowered scatter(Value root) {
    const Scatter& scatter = *root.as<Scatter>();
    const Value updates = root.operand(1);
    const auto indices = std::span(root.operands()).subspan(2);
    const Axes outer = axis_range(0, scatter.axis);
    const int inner = scatter.axis + indices[0].rank();
    const auto first_extent = root.shape().begin() + scatter.axis;
    ScatterStage stage{
        .data = operand(root.operand(0), {outer, axis_range(scatter.axis, root.rank())}),
        .updates = operand(
            updates, {outer, axis_range(scatter.axis, inner), axis_range(inner, updates.rank())}),
        .extents = {first_extent, first_extent + std::ssize(indices)},
        .reduction = scatter.reduction,
        .result = placements_.dense.at(root)};
    stage.indices = build(indices[0].shape(), {axis_range(0, indices[0].rank())},
                          [&](FormulaBuilder& builder, const Index& index) {
                            for (const Value each : indices)
                              builder.formula.values.push_back(builder.read(each, index));
                          });
    note_whole(root);
    return finish("scatter", std::move(stage), 0);
  }

  Lowered call(const Group& group) {
    const Value root = group.root();
    CallStage stage{root, {}};
    for (const Value operand : root.operands())
      stage.storages.push_back(placements_.dense.at(operand));
    const std::vector<int> results = control_of(root.op())
                                         ? placements_.parts.at(root)
                                         : std::vector{placements_.dense.at(root)};
    stage.storages.insert(stage.storages.end(), results.begin(), results.end());
    footprint_.loaded.insert(root.operands().begin(), root.operands().end());
    for (const Value member : group.members) note_whole(member);
    Lowered lowered = finish(std::string(op_name(root.op())), std::move(stage), 0);
    if (root.as<Scatter>())
      lowered.kernel.bytes = 2 * root.operand(1).count() * byte_width(root.dtype());
    return lowered;
  }

 private:
  // Has the transposes of `shape` stored that the kernel reads, and that don't follow its anchor.
  void note_transposes(const Shape& shape) {
    for (const Value value : footprint_.computed) {
      if (moves_lanes(value) && value.count() == product(shape) && !members_.contains(value) &&
          !viewed(value).as<Constant>())
        crosswise_.insert(value);
    }
  }

  void note_whole(Value value) {
    footprint_.computed.insert(value);
    if (const auto& location = placements_.locations[value.id()])
      results_.push_back({value, *location});
  }

  using Exprs = std::map<Value, ExprId>;
  using Body = std::function<void(FormulaBuilder&, const Index&)>;

  Formula build(const Shape& shape, const std::vector<Axes>& roles, const Body& body) {
    return build_formula(shape, roles, placements_.locations, footprint_, body);
  }

  static std::vector<Value> anchors_of(const Group& group) {
    std::vector<Value> anchors;
    std::ranges::copy_if(group.members, std::back_inserter(anchors), is_anchor);
    return anchors;
  }

  static std::function<ExprId(Value)> numbered_anchors(FormulaBuilder& builder) {
    return [&builder, next = 0](Value anchor) mutable {
      return builder.formula.add({anchor.dtype(), AnchorResult{next++}});
    };
  }

  // Computes the members in order, each from the one element of its operands that is at hand.
  static Exprs walk(FormulaBuilder& builder, const Group& group,
                    const std::function<ExprId(Value)>& start) {
    Exprs exprs;
    for (const auto& [member, position] : member_positions(group, builder.domain)) {
      builder.footprint.computed.insert(member);
      if (member == group.root() || is_anchor(member)) {
        exprs[member] = start(member);
      } else if (const auto* pointwise = member.as<Pointwise>()) {
        Apply apply{pointwise->fn, {}};
        for (const Value operand : member.operands()) {
          apply.operands.push_back(group.contains(operand) ? exprs.at(operand)
                                                           : builder.read(operand, position.index));
        }
        exprs[member] = builder.formula.add({member.dtype(), std::move(apply)});
      } else {
        exprs[member] = exprs.at(member.operand(0));
      }
    }
    return exprs;
  }

  void store(FormulaBuilder& builder, const Group& group, const Exprs& exprs) {
    members_.insert(group.members.begin(), group.members.end());
    for (const auto& [member, position] : member_positions(group, builder.domain)) {
      if (!is_result_(member)) continue;
      for (const Placement& place : placements_.destinations[member.id()]) {
        builder.formula.stores.push_back({place.storage,
                                          place.offset + dot(position.index, place.strides),
                                          exprs.at(member), position.per_row});
      }
    }
  }

  void note_results(const Group& group) {
    for (const Value member : group.members) {
      if (!is_result_(member)) continue;
      for (const Placement& place : placements_.destinations[member.id()])
        results_.push_back({member, place});
    }
  }

  Formula operand(Value value, const std::vector<Axes>& roles) {
    return build(value.shape(), roles, [&](FormulaBuilder& builder, const Index& index) {
      builder.formula.values.push_back(builder.read(value, index));
    });
  }

  Formula matrix(Value value, int batch_rank) {
    return operand(value, matrix_roles(value.rank(), batch_rank));
  }

  // A matmul's right operand, which is repeated over the batch if it is a plain matrix.
  Formula right_operand(Value matmul, int batch_rank) {
    const Value rhs = matmul.operand(1);
    Shape shape(matmul.shape().begin(), matmul.shape().begin() + batch_rank);
    shape.insert(shape.end(), {rhs.size(-2), rhs.size(-1)});
    return build(shape, matrix_roles(batch_rank + 2, batch_rank),
                 [&](FormulaBuilder& builder, const Index& index) {
                   const Index own(index.end() - rhs.rank(), index.end());
                   builder.formula.values.push_back(builder.read(rhs, own));
                 });
  }

  Formula epilogue(const Group& group, int batch_rank) {
    note_results(group);
    return build(group.loop_shape(), matrix_roles(group.root().rank(), batch_rank),
                 [&](FormulaBuilder& builder, const Index&) {
                   store(builder, group, walk(builder, group, numbered_anchors(builder)));
                 });
  }

  Products products(const Group& group, int batch_rank) {
    Products products{compute_type(group.root().dtype()), {}, epilogue(group, batch_rank)};
    for (const Value anchor : anchors_of(group))
      products.rhs.push_back(matrix(anchor.operand(1), batch_rank));
    products.operand_type = shared_operand_type(anchors_of(group));
    return products;
  }

  static bool reads_one_pixel(const Geometry& geometry) {
    const Shape none(geometry.rank(), 0);
    return element_count(geometry.window) == 1 && geometry.before == none && geometry.after == none;
  }

  static bool reads_whole_images(Value conv) {
    const Geometry& geometry = conv.as<Conv>()->geometry;
    const Shape none(geometry.rank(), 0);
    return to_shape(geometry.window) == spatial(conv.operand(0).shape()) &&
           product(spatial(conv.shape())) == 1 && geometry.before == none && geometry.after == none;
  }

  // The input pixel of each output pixel of a 1x1 convolution, as the rows of a matrix.
  Formula strided_pixels(Value conv) {
    Shape shape = conv.shape();
    shape.back() = conv.operand(1).size(-2);
    return build(shape, matrix_roles(conv.rank(), 0), [&](FormulaBuilder& builder, Index index) {
      const Dims& strides = conv.as<Conv>()->geometry.strides;
      for (size_t axis = 0; axis < strides.size(); ++axis) index[axis + 1] *= strides[axis];
      builder.formula.values.push_back(builder.read(conv.operand(0), index));
    });
  }

  SlidingInput sliding(Value anchor, const Geometry& geometry, uint8_t fill,
                       const Formula& epilogue) {
    const Value source = anchor.operand(0);
    const int line_rank = std::max(source.rank() - 2, 2);
    SlidingInput input{
        geometry, source.shape(), anchor.shape(),
        operand(source, {axis_range(0, line_rank), axis_range(line_rank, source.rank())}), fill};
    const bool reads_planes = loads_crosswise(input.source);
    if (can_run_on_planes(anchor) && may_write_planes(anchor, epilogue) &&
        (reads_planes || source.size(-1) == 1 ||
         provably_at_most(anchor.size(-1), 2 * few_channels))) {
      auto [planes, line_axis] = with_long_lines(anchor, geometry);
      const int channels = source.rank() - 1;
      planes.source =
          operand(source, {axis_range(0, line_axis), {channels}, axis_range(line_axis, channels)});
      planes.fill = fill;
      input.planes = std::make_shared<const SlidingInput>(std::move(planes));
    } else {
      if (reads_planes && !placements_.locations[source.id()]) crosswise_.insert(source);
      if (loads_crosswise(epilogue)) note_transposes(anchor.shape());
    }
    if (geometry.rank() == 1) {
      // Tasks divide the first spatial axis, so the added one goes last.
      Geometry& wide = input.geometry;
      for (Dims* dims : {&wide.window, &wide.strides, &wide.dilations}) dims->push_back(1);
      for (Shape* padding : {&wide.before, &wide.after}) padding->emplace_back(0);
      for (Shape* shape : {&input.input_shape, &input.output_shape})
        shape->insert(shape->end() - 1, 1);
    }
    return input;
  }

  // The pass after those of the reductions that `value` needs.
  static int first_possible_pass(const ReduceStage& stage, ExprId value) {
    const std::vector<bool> needed = needed_by(stage.body, {value});
    int pass = 0;
    for (size_t id = 0; id < needed.size(); ++id) {
      const auto* result = stage.body.exprs[id].as<AnchorResult>();
      if (needed[id] && result) pass = std::max(pass, stage.passes[result->number] + 1);
    }
    return pass;
  }

  static Size matmul_flops(Value matmul) { return 2 * matmul.count() * matmul.operand(0).size(-1); }

  static Size operations(const Formula& formula) {
    return std::ranges::count_if(formula.exprs,
                                 [](const Expr& expr) { return expr.as<Apply>() != nullptr; });
  }

  Lowered finish(std::string kind, Stage stage, const Size& flops) {
    Size bytes;
    for (const Value value : footprint_.loaded) bytes += bytes_read(value);
    for (const Result& result : results_)
      bytes += result.value.count() * byte_width(result.value.dtype());
    std::vector<Value> members(footprint_.computed.begin(), footprint_.computed.end());
    Kernel kernel{
        std::move(kind), {std::move(stage)}, std::move(members), std::move(results_), flops, bytes};
    kernel.half_operands = shared_operand_type(kernel.members);
    return {std::move(kernel), std::move(footprint_.irregular), std::move(crosswise_)};
  }

  // Slices and gathers read only what they pick.
  Size bytes_read(Value value) const {
    Size picked;
    for (const Value user : footprint_.computed) {
      if (std::ranges::count(user.operands(), value) == 0) continue;
      const bool picks = (user.as<Slice>() || user.as<Gather>()) && user.operand(0) == value;
      picked += picks ? user.count() : value.count();
    }
    const int bits = value.as<Constant>() && is_integer(value.dtype())
                         ? bit_width(value.dtype())
                         : 8 * byte_width(value.dtype());
    return floor_div((picked == 0 ? value.count() : min(picked, value.count())) * bits, 8);
  }

  const Placements& placements_;
  std::function<bool(Value)> is_result_;
  Footprint footprint_;
  std::set<Value> members_;  // Of the groups.
  std::set<Value> crosswise_;
  std::vector<Result> results_;
};

}  // namespace

Lowered lower_loop(const LoopGroup& loop, const std::vector<Materialisation>& materialised,
                   const Placements& placements) {
  Lowering lowering(placements,
                    [&](Value value) { return std::ranges::count(loop.results, value) > 0; });
  return lowering.loop(loop.group, materialised[loop.group.root().id()] != Materialisation::Looped);
}

Lowered lower_anchors(std::span<const int> groups, const Grouping& grouping,
                      const Placements& placements) {
  Lowering lowering(placements,
                    [&](Value value) { return grouping.stored_by[value.id()] != no_group; });
  const Group& first = grouping.groups[groups[0]];
  if (first.attention) return lowering.attention(first);
  if (first.root().as<Reduce>()) return lowering.reduction(first);
  if (first.root().as<Scan>()) return lowering.scan(first);
  if (is_call(first.root())) return lowering.call(first);
  if (first.root().as<Scatter>()) return lowering.scatter(first.root());
  if (first.root().as<Conv>()) return lowering.conv(first);
  if (first.root().as<Window>()) return lowering.window(first);
  std::vector<const Group*> siblings;
  for (const int group : groups) siblings.push_back(&grouping.groups[group]);
  return lowering.matmul(siblings);
}

}  // namespace gw
