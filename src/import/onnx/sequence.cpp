#include "import/onnx/sequence.h"

#include "base/error.h"
#include "import/common/known_values.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::onnx {
namespace {

int width_of_table(const ElementForm& form) { return 1 + 2 * form.rank(); }

// Parts of a table's rows, which lie along its last axis.
Value starts_in(Value rows) { return ops::pick(rows, rows.rank() - 1, 0); }
Value extents_in(Value rows, int axis) { return ops::pick(rows, rows.rank() - 1, 1 + axis); }
Value strides_in(Value rows, int axis) {
  return ops::pick(rows, rows.rank() - 1, (rows.size(-1).constant() + 1) / 2 + axis);
}

Value running_sum(Value vector) { return vector.graph().add(Scan{Reduction::Sum, 0}, {vector}); }

// The size along an axis that all elements must share.
Size shared_size(const Pool& pool, int axis, ops::Symbols& symbols) {
  if (const std::optional<Size>& size = pool.form.sizes[axis]) return *size;
  const Value sizes = extents_in(pool.table, axis);
  Size size = symbols.read(ops::maximum(reduce(Reduction::Max, sizes, {0}), 0));
  const Size least = symbols.read(reduce(Reduction::Min, sizes, {0}));
  pool.table.graph().require({Requirement::Kind::Equal, least, size});
  return size;
}

// For each position along joined elements, the element and the position in it.
struct Places {
  Value element;
  Value within;
};

Places places_along(const Pool& pool, int axis, ops::Symbols& symbols) {
  Graph& graph = pool.table.graph();
  if (const std::optional<Size>& each = pool.form.sizes[axis]) {
    const Value position = graph.add(Iota{pool.length() * *each});
    const Value length = ops::size_value(graph, *each);
    return {position / length, ops::remainder(position, length)};
  }
  const Value lengths = extents_in(pool.table, axis);
  const Size total = symbols.read(reduce(Reduction::Sum, lengths, {0}));
  const Value ends = running_sum(lengths);
  // A position's element is the number of elements that end at it or before it.
  const Value ending =
      ops::scatter(broadcast_to(scalar_like(ends, 0), {total + 1}), 0, {ends},
                   broadcast_to(scalar_like(ends, 1), ends.shape()), Reduction::Sum);
  const Value element = slice(running_sum(ending), 0, 0, total);
  return {element, graph.add(Iota{total}) - ops::take(ends - lengths, 0, element)};
}

}  // namespace

std::optional<ElementForm> form_of(const Sequence& sequence) {
  std::optional<ElementForm> form;
  if (!sequence.is_list()) form = sequence.pool.value().form;
  for (const Value value : sequence.listed)
    form =
        common_form(form, ElementForm{value.dtype(), {value.shape().begin(), value.shape().end()}});
  return form;
}

std::optional<ElementForm> common_form(const std::optional<ElementForm>& lhs,
                                       const std::optional<ElementForm>& rhs) {
  if (!lhs || !rhs) return lhs ? lhs : rhs;
  if (lhs->dtype != rhs->dtype || lhs->rank() != rhs->rank()) {
    fail_unsupported(
        "a sequence that is indexed or built at run time needs one element type and rank, but it "
        "has {} of rank {} and {} of rank {}",
        long_name(lhs->dtype), lhs->rank(), long_name(rhs->dtype), rhs->rank());
  }
  ElementForm form = *lhs;
  for (int axis = 0; axis < form.rank(); ++axis) {
    if (form.sizes[axis] != rhs->sizes[axis]) form.sizes[axis].reset();
  }
  return form;
}

std::optional<ElementForm> seen_from_outside(std::optional<ElementForm> form,
                                             const ops::Body& body) {
  for (int axis = 0; form && axis < form->rank(); ++axis) {
    std::optional<Size>& size = form->sizes[axis];
    if (size && body.is_local(*size)) size.reset();
  }
  return form;
}

Size pool_size(const Sequence& sequence) {
  Size size = sequence.is_list() ? 0 : sequence.pool.value().data.size(0);
  for (const Value value : sequence.listed) size = kept_small(size + value.count());
  return size;
}

Pool pooled(Graph& graph, const Sequence& sequence, const ElementForm& form) {
  std::vector<Value> data;
  std::vector<Value> rows;
  if (!sequence.is_list()) {
    data.push_back(sequence.pool.value().data);
    rows.push_back(sequence.pool.value().table);
  }
  Size start = data.empty() ? 0 : data[0].size(0);
  for (const Value value : sequence.listed) {
    Shape row{start};
    for (const Shape& part : {value.shape(), row_major_strides(value.shape())})
      row.insert(row.end(), part.begin(), part.end());
    rows.push_back(sizes_as_value(graph, row, {1, row.size()}, DType::I64));
    data.push_back(reshape(value, {value.count()}));
    start = kept_small(start + value.count());
  }
  if (!data.empty()) return {concat(data, 0), concat(rows, 0), form};
  return {constant(graph, Tensor(form.dtype, {0})),
          constant(graph, Tensor(DType::I64, {0, width_of_table(form)})), form};
}

Pool pooled(const Sequence& sequence) {
  const std::optional<ElementForm> form = form_of(sequence);
  if (!form) fail("the sequence is empty");
  return pooled((sequence.pool ? sequence.pool->data : sequence.listed[0]).graph(), sequence,
                *form);
}

Pool moved_by(Pool pool, Value offset) {
  const Value column = ops::positions(offset.graph(), pool.table.shape(), 1);
  pool.table = ops::select(ops::equal(column, 0), pool.table + offset, pool.table);
  return pool;
}

Pool split_into_pool(Value x, int axis, Value lengths, const std::optional<Size>& each,
                     bool keeps_axis) {
  const auto column = [&](const Size& size) {
    return broadcast_to(ops::size_value(x.graph(), size), lengths.shape());
  };
  const Shape strides = row_major_strides(x.shape());
  std::vector<Value> columns{(running_sum(lengths) - lengths) * column(strides[axis])};
  std::vector<Value> steps;
  ElementForm form{x.dtype()};
  for (int other = 0; other < x.rank(); ++other) {
    if (other == axis && !keeps_axis) continue;
    form.sizes.push_back(other == axis ? each : x.size(other));
    columns.push_back(other == axis ? lengths : column(x.size(other)));
    steps.push_back(column(strides[other]));
  }
  columns.insert(columns.end(), steps.begin(), steps.end());
  return {reshape(x, {x.count()}), ops::stack(columns, 1), form};
}

Value element_at(const Pool& pool, Value position, ops::Symbols& symbols) {
  const Value row = ops::take(pool.table, 0, position);
  Shape shape;
  for (const std::optional<Size>& size : pool.form.sizes)
    shape.push_back(size ? *size : symbols.read(extents_in(row, static_cast<int>(shape.size()))));
  Value index = starts_in(row);
  for (int axis = 0; axis < pool.form.rank(); ++axis)
    index = index + ops::positions(row.graph(), shape, axis) * strides_in(row, axis);
  return ops::take(pool.data, 0, index);
}

Value concat_elements(const Pool& pool, int axis, bool is_new_axis, ops::Symbols& symbols) {
  Graph& graph = pool.table.graph();
  graph.require({Requirement::Kind::AtMost, 1, pool.length()});
  const int rank = pool.form.rank() + (is_new_axis ? 1 : 0);
  const Places places =
      is_new_axis ? Places{graph.add(Iota{pool.length()})} : places_along(pool, axis, symbols);
  const Value rows = ops::take(pool.table, 0, places.element);
  const auto laid_along = [&](Value vector) { return ops::along_axis(vector, axis, rank); };

  Value index = laid_along(starts_in(rows));
  for (int inner = 0; inner < pool.form.rank(); ++inner) {
    const int outer = is_new_axis && inner >= axis ? inner + 1 : inner;
    const Value position =
        outer == axis ? places.within : graph.add(Iota{shared_size(pool, inner, symbols)});
    index = index + ops::along_axis(position, outer, rank) * laid_along(strides_in(rows, inner));
  }
  return ops::take(pool.data, 0, index);
}

}  // namespace gw::onnx
