// ONNX Runtime's attention operators for decoders, in whose cache each item has its own length.
#include "base/error.h"
#include "import/common/views.h"
#include "import/onnx/operators/transformers/bit_fields.h"
#include "import/onnx/operators/transformers/families.h"
#include "import/onnx/operators/transformers/heads.h"
#include "ops/attention.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/quantisation.h"

namespace gw::onnx {
namespace {

struct Fresh {
  Value queries;
  Value keys;
  Value values;
};

Fresh fresh_operands(OnnxNode& node) {
  const int64_t heads = node.integer("num_heads");
  const int64_t shared = node.integer("kv_num_heads");
  if (!node.optional_input(1)) {
    const std::vector<Value> parts = split_into(
        ops::split_heads(node.input(0), Size(shared) * 2 + heads), 1, {heads, shared, shared});
    return {parts[0], parts[1], parts[2]};
  }
  return {ops::split_heads(node.input(0), heads), ops::split_heads(node.input(1), shared),
          ops::split_heads(node.input(2), shared)};
}

// By the two tables from the input `tables` on. Positions are [batch, queries].
Fresh with_rotation(OnnxNode& node, Fresh fresh, size_t tables, Value positions) {
  for (const size_t table : {tables, tables + 1}) node.optional_input(table);
  const bool interleaved = node.flag("rotary_interleaved");
  if (!node.flag("do_rotary")) return fresh;
  for (Value* x : {&fresh.queries, &fresh.keys}) {
    *x = rotated(*x, node.input(tables), node.input(tables + 1), slice(positions, 1, 0, x->size(2)),
                 interleaved);
  }
  return fresh;
}

// Where `count` fresh positions start. A first prompt may be padded, so an item can be shorter.
Value start_of(Value lengths, Value count) { return ops::maximum(lengths - count, 0); }

// The positions to rotate by. On a first prompt, all items count up from the first stated one.
Value rotary_positions(OnnxNode& node, Value places) {
  Graph& graph = node.graph();
  const Value counted = ops::squeeze(places, {1, 3});
  if (!node.optional_input(9)) return counted;
  const Value stated = reshape(node.input(9), {node.input(9).count()});
  const Value own = reshape(slice(stated, 0, 0, counted.count()), counted.shape());
  if (node.optional_input(16)) return own;
  const Value is_prompt =
      ops::equal(cast(node.scalar(6), DType::I64), ops::size_value(graph, counted.size(1)));
  return ops::select(is_prompt, ops::pick(stated, 0, 0) + ops::positions(graph, counted.shape(), 1),
                     own);
}

// How a cache stores its numbers: as they are, as int8, or as two 4-bit codes to a byte.
class CacheFormat {
 public:
  CacheFormat(OnnxNode& node, std::string_view kind, size_t scale, Value fresh)
      : bits_(node.integer("kv_cache_bit_width", 0)), type_(fresh.type()) {
    node.optional_input(scale);
    const std::string scales = node.choice(kind, {"NONE", "PER_TENSOR", "PER_CHANNEL"});
    if (scales == "NONE") return;
    if (bits_ != 4 && bits_ != 8)
      fail("expected a kv_cache_bit_width of 4 or 8, but got {}", bits_);
    scale_ = scales == "PER_TENSOR" ? node.scalar(scale)
                                    : reshape(node.input(scale), {fresh.size(1), 1, fresh.size(3)});
  }

  Value stored(Value x) const {
    if (!scale_) return x;
    const Value codes = ops::quantise(cast(x, scale_.dtype()), scale_, {}, DType::I8);
    if (bits_ == 8) return codes;
    const Value nibbles = cast(ops::minimum(ops::maximum(codes, -8), 7) + 8, DType::U8);
    const Size bytes = floor_div(x.size(3), 2);
    return slice(nibbles, 3, 0, bytes, 2) + slice(nibbles, 3, 1, bytes, 2) * 16;
  }

  Value loaded(Value cache) const {
    if (!scale_) return cache;
    const Value codes = bits_ == 8 ? cache : bit_fields(cache, 4, type_.shape[3]) - 8;
    return cast(codes, scale_.dtype()) * scale_;
  }

 private:
  int64_t bits_;
  Type type_;
  Value scale_;
};

// Where one step's keys lie. Each value has a number for each item.
struct Layout {
  Size rows;      // Of the caches that the queries meet.
  Value start;    // The row of the first fresh key.
  Value count;    // Of the fresh keys, or null for all.
  Value evicted;  // The position of the first row, or null for 0.
  Value kept;     // The rows that the present cache holds, or null for all.
  // Whether the fresh keys are all that is written, and the queries meet only the rows in use.
  bool is_in_place = false;
};

// A sliding cache that is full drops all the rows that the next window leaves out.
Layout sliding(OnnxNode& node, Layout layout, Value lengths, const Size& fresh) {
  Graph& graph = node.graph();
  const Value past = node.input_of_rank(3, 4);
  const int64_t window = node.integer("local_window_size", -1);
  if (window < 1) fail("a sliding_window_cache needs a local_window_size of at least 1");
  graph.require({Requirement::Kind::AtMost, window, past.size(2)});
  const Value stride = ops::size_value(graph, past.size(2) - window + 1);
  const auto evicted = [&](Value length) {
    return (start_of(length, ops::size_value(graph, past.size(2))) + stride - 1) / stride * stride;
  };
  layout.rows = past.size(2) + fresh;
  layout.evicted = evicted(layout.start);
  layout.start = layout.start - layout.evicted;
  layout.kept =
      ops::clamp_index(query_positions(past) + (evicted(lengths) - layout.evicted), layout.rows);
  return layout;
}

Layout layout_of(OnnxNode& node, const Fresh& fresh, const Size& total, Value lengths,
                 Value valid) {
  const Size& keys = fresh.keys.size(2);
  Layout layout{.count = valid};
  // A layer that shares the cache of another has no fresh keys.
  if (!valid && keys != fresh.queries.size(2)) layout.count = ops::size_value(node.graph(), keys);
  layout.start = start_of(lengths, valid ? valid : ops::size_value(node.graph(), keys));
  if (node.flag("sliding_window_cache")) return sliding(node, layout, lengths, keys);
  layout.rows = max(total, node.optional_input(3) ? node.input_of_rank(3, 4).size(2) : 0);
  layout.is_in_place = node.keeps_caches() && node.optional_input(3) && !layout.count;
  return layout;
}

// Each item's past positions, then the fresh ones, then zeros.
Value updated_cache(OnnxNode& node, size_t port, Value fresh, const Layout& layout) {
  const Value zero = scalar_like(fresh, 0);
  Value cache = broadcast_to(zero, {fresh.size(0), fresh.size(1), layout.rows, fresh.size(3)});
  if (node.optional_input(port)) {
    // In place, the values have as many rows as the keys.
    const Size& rows = node.input_of_rank(layout.is_in_place ? 3 : port, 4).size(2);
    const Value past = node.shaped(port, {fresh.size(0), fresh.size(1), rows, fresh.size(3)});
    if (past.dtype() != fresh.dtype())
      fail("expected a cache of {}, but got {}", long_name(fresh.dtype()), long_name(past.dtype()));
    const Value padded = ops::pad_axis(past, 2, 0, layout.rows - rows, zero);
    if (layout.is_in_place) return scattered(padded, fresh, layout.start);
    cache = ops::select(ops::less(query_positions(cache), layout.start), padded, cache);
  }
  // There must be a row to read, also where none counts.
  if (layout.count) fresh = ops::pad_axis(fresh, 2, 0, 1, zero);
  return written(cache, fresh, layout.start, layout.count);
}

// Whether each query, at `places`, sees each key.
Value keys_in_reach(OnnxNode& node, Value key, Value places, Value lengths) {
  Value allowed = ops::less(key, lengths);
  const bool is_causal = node.flag("causal", true);
  if (is_causal) allowed = ops::both(ops::less_equal(key, places), allowed);
  const int64_t window = node.integer("local_window_size", -1);
  if (window < 0) return allowed;
  if (!is_causal) fail("a local_window_size needs causal attention");
  return ops::both(allowed, ops::less(places - ops::size_value(node.graph(), window), key));
}

// The bias has a column for each position, also for those that a sliding cache has dropped.
Value bias_of_rows(OnnxNode& node, const Layout& layout, Value key) {
  if (!node.optional_input(10)) return {};
  const Value bias = node.input_of_rank(10, 4);
  if (!layout.evicted) return padded_keys(bias, key.size(3), 0);
  const Shape rows = {bias.size(0), bias.size(1), bias.size(2), 1};
  std::vector<Value> indices;
  for (const int axis : {0, 1, 2}) indices.push_back(ops::positions(node.graph(), rows, axis));
  indices.push_back(ops::clamp_index(key, bias.size(3)));
  return ops::gather(bias, 0, indices);
}

// For each head, a score that takes a share of the softmax and has no value. Null for none.
Value sink_scores(OnnxNode& node, const Size& heads) {
  const bool is_smooth = node.integer("smooth_softmax", 0) == 1;
  if (node.optional_input(11)) return ops::along_axis(node.shaped(11, {heads}), 1, 4);
  return is_smooth ? scalar(node.graph(), DType::F32, 0) : Value();
}

std::vector<Value> group_query_attention(OnnxNode& node) {
  Graph& graph = node.graph();
  // These are for norms that only GPUs have.
  for (const auto* name : {"q_norm_epsilon", "k_norm_epsilon", "qk_norm_epsilon"})
    node.ignore(name);
  Fresh fresh = fresh_operands(node);
  const Shape shape = fresh.queries.shape();
  const DType dtype = fresh.queries.dtype();
  const Size total = node.size(6);
  const Value lengths = for_each_item(reshape(node.input(5), {shape[0]})) + 1;
  const Value valid =
      node.optional_input(16) ? for_each_item(node.shaped(16, {shape[0]})) : Value();
  const Value places = start_of(lengths, valid ? valid : ops::size_value(graph, shape[2])) +
                       query_positions(fresh.queries);
  // The padding after the valid queries may lie past the end of the rotary tables.
  fresh = with_rotation(node, fresh, 7,
                        rotary_positions(node, valid ? ops::minimum(places, lengths - 1) : places));

  const Layout layout = layout_of(node, fresh, total, lengths, valid);
  const Value sink = sink_scores(node, shape[1]);
  std::vector<Value> results(1);
  // Adds the present cache to the results. A sink is one more key, so that the kernel stays one.
  const auto cached = [&](Value x, size_t past, std::string_view kind, size_t scale) {
    const CacheFormat format(node, kind, scale, x);
    const Value cache = updated_cache(node, past, format.stored(x), layout);
    results.push_back(layout.kept ? rows_at(cache, layout.kept) : cache);
    x = format.loaded(layout.is_in_place ? slice(cache, 2, 0, total) : cache);
    return sink ? ops::pad_axis(x, 2, 0, 1, scalar_like(x, 0)) : x;
  };
  const Value keys = cached(fresh.keys, 3, "k_quant_type", 12);
  const Value values = cached(fresh.values, 4, "v_quant_type", 13);

  const Value products = ops::attention_scores(fresh.queries, keys, nonzero_scale(node));
  const Value row = key_positions(products);
  const Value key = layout.evicted ? row + layout.evicted : row;
  const Value biased =
      plus_bias(ops::soft_cap(products, node.real("softcap", 0)), bias_of_rows(node, layout, key));
  const Value allowed = keys_in_reach(node, key, places, lengths);
  Value scores = ops::masked(biased, allowed);
  if (sink) {
    scores = ops::select(ops::equal(row, ops::size_value(graph, scores.size(3) - 1)),
                         cast(sink, scores.dtype()), scores);
  }
  const Value weights = ops::attention_weights(scores);
  results[0] = ops::merge_heads(cast(ops::attend(weights, values), dtype));

  const int64_t stage = node.integer("qk_output", 0);
  if (stage < 0 || stage > 2) fail("expected a qk_output from 0 to 2, but got {}", stage);
  if (stage == 0 || layout.evicted) return results;
  const Value shown = stage == 2 ? weights : ops::select(allowed, biased, scalar_like(biased, 0));
  results.push_back(cast(slice(shown, 3, 0, total), dtype));
  return results;
}

// bool[layouts, blocks, blocks], from compressed rows: where each starts, and their columns.
Value dense_layouts(Value starts, Value columns) {
  Graph& graph = starts.graph();
  const Size blocks = starts.size(1) - 1;
  const Value ends = ops::unsqueeze(cast(slice(starts, 1, 1, blocks), DType::I64), {1});
  const Value entry = ops::positions(graph, {1, columns.size(1), 1}, 1);
  const Value rows = ops::squeeze(
      reduce(Reduction::Sum, cast(ops::less_equal(ends, entry), DType::I64), {2}), {2});
  // The entries that only pad a layout go to a spare row.
  const Value dense = ops::scatter(
      broadcast_to(scalar(graph, DType::Bool, 0), {starts.size(0), blocks + 1, blocks}), 0,
      {ops::positions(graph, rows.shape(), 0), rows,
       ops::clamp_index(cast(columns, DType::I64), blocks)},
      broadcast_to(scalar(graph, DType::Bool, 1), rows.shape()));
  return slice(dense, 1, 0, blocks);
}

std::vector<Value> sparse_attention(OnnxNode& node) {
  Graph& graph = node.graph();
  Fresh fresh = fresh_operands(node);
  const Value lengths = for_each_item(node.shaped(8, {fresh.queries.size(0)}));
  const Value start = start_of(lengths, ops::size_value(graph, fresh.queries.size(2)));
  const Value places = start + query_positions(fresh.queries);
  fresh = with_rotation(node, fresh, 9, ops::squeeze(places, {1, 3}));
  const auto updated = [&](size_t port, Value rows) {
    const Value past = node.input_of_rank(port, 4);
    return node.keeps_caches() ? scattered(past, rows, start) : written(past, rows, start);
  };
  const Value keys = updated(3, fresh.keys);
  const Value values = updated(4, fresh.values);
  const Size total = node.size(7);
  const Value scores =
      ops::attention_scores(fresh.queries, slice(keys, 2, 0, total), nonzero_scale(node));

  const Value layouts = dense_layouts(node.input_of_rank(5, 2), node.input_of_rank(6, 2));
  const int64_t block = node.integer("sparse_block_size");
  if (block < 1) fail("expected a sparse_block_size of at least 1, but got {}", block);
  const Value key = key_positions(scores);
  const Value layout = ops::remainder(ops::positions(graph, scores.shape(), 1),
                                      ops::size_value(graph, layouts.size(0)));
  const Value is_listed = ops::gather(layouts, 0, {layout, places / block, key / block});
  const Value is_past = ops::both(ops::less_equal(key, places), ops::less(key, lengths));
  const Value weights = ops::attention_weights(ops::masked(scores, ops::both(is_listed, is_past)));
  return {ops::merge_heads(ops::attend(weights, slice(values, 2, 0, total))), keys, values};
}

}  // namespace

Operators group_query_operators() {
  return {
      {"com.microsoft.GroupQueryAttention", group_query_attention},
      {"com.microsoft.SparseAttention", sparse_attention},
  };
}

}  // namespace gw::onnx
