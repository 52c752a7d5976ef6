#include "fusion/join.h"

#include <algorithm>
#include <set>

#include "fusion/join_cost.h"
#include "fusion/stages.h"

namespace gw {
namespace {

// Bounds the code of one function.
constexpr size_t most_stages = 8;

// For each storage, how many formulas and calls read it.
std::vector<int> count_readers(const FusedGraph& fused) {
  std::vector<int> readers(fused.storages.size());
  for (const Kernel& kernel : fused.kernels) {
    const Stage& stage = kernel.stages.front();
    if (const auto* call = std::get_if<CallStage>(&stage)) {
      for (const int storage : call->storages) ++readers[storage];
    }
    for (const Formula* formula : formulas_of(stage)) {
      std::set<int> read;
      for (const Expr& expr : formula->exprs) {
        if (const Load* load = expr.as<Load>()) read.insert(load->storage);
      }
      for (const int storage : read) ++readers[storage];
    }
  }
  return readers;
}

// Whether `offset` visits all `count` elements of a storage, in the order of the formula's points.
bool is_in_order(const Formula& formula, Size offset, const Size& count) {
  Size position;
  Size points = 1;
  for (const Coordinate& coordinate : formula.coordinates) {
    for (const Axis& axis : coordinate) {
      if (axis.extent == 1) {
        offset = substitute(offset, {{axis.index, Size(0)}});
      } else {
        position = position * axis.extent + Size::symbol(axis.index);
        points *= axis.extent;
      }
    }
  }
  return offset == position && points == count;
}

std::vector<Size> offsets_read(const Formula& formula, int storage) {
  std::vector<Size> offsets;
  for (const Expr& expr : formula.exprs) {
    const Load* load = expr.as<Load>();
    if (load && load->storage == storage) offsets.push_back(load->offset);
  }
  return offsets;
}

class Joiner {
 public:
  Joiner(const FusedGraph& fused, const FusionOptions& options)
      : storages_(fused.storages), options_(options), readers_(count_readers(fused)) {}

  // Why `result`, one of the producer's, has to be stored. Nothing if the next kernel should take
  // it line by line.
  std::optional<std::string> reason_to_store(const Kernel& producer, const Result& result,
                                             const Kernel* next) const {
    if (auto reason = obstacle(producer, result, next)) return reason;
    if (options_.is_for_gpu) return "a GPU's kernel has one stage";
    if (!options_.chains || !options_.prologue || !options_.epilogue)
      return "this fusion is disabled";
    if (options_.joins_all_stages) return std::nullopt;
    return why_joining_costs_more(producer, *next, result.value, options_);
  }

  static Kernel joined(Kernel producer, Kernel consumer) {
    const Result& result = producer.results[0];
    producer.handoffs.push_back(handoff_of(result));
    producer.stages.push_back(std::move(consumer.stages.front()));
    std::set<Value> members(producer.members.begin(), producer.members.end());
    members.insert(consumer.members.begin(), consumer.members.end());
    producer.members.assign(members.begin(), members.end());
    if (producer.kind != "conv") producer.kind = consumer.kind;
    producer.flops += consumer.flops;
    producer.bytes += consumer.bytes - 2 * result.value.count() * byte_width(result.value.dtype());
    producer.results = std::move(consumer.results);
    return producer;
  }

 private:
  // A line is one row of pixels of an image.
  static Handoff handoff_of(const Result& result) {
    const Shape& shape = result.value.shape();
    return {result.placement.storage, shape[0] * shape[1], shape[2] * shape[3]};
  }

  // The one rule: a stage makes the tensor's lines in order, and the next alone reads them so.
  std::optional<std::string> obstacle(const Kernel& producer, const Result& result,
                                      const Kernel* consumer) const {
    const int storage = result.placement.storage;
    const Size& count = storages_[storage].count;
    if (producer.results.size() > 1) return "its kernel stores other results too";
    if (count != result.value.count()) return "it is one part of a larger tensor";
    if (readers_[storage] != 1) return "it is read in several places";
    const auto reads = [&](const Formula* formula) {
      return !offsets_read(*formula, storage).empty();
    };
    if (!consumer || std::ranges::none_of(formulas_of(consumer->stages.front()), reads))
      return "its reader isn't a stage that runs next";
    if (result.value.rank() != 4 || count == 0)
      return "only images pass between stages line by line";
    if (producer.stages.size() == most_stages)
      return "the kernel has as many stages as one may have";

    const Handoff handoff = handoff_of(result);
    const auto has_these_lines = [&](const Stage& stage, const RowOrder& order,
                                     Shape SlidingInput::* side) {
      const SlidingInput* input = sliding_input(stage);
      return input ? input->*side == result.value.shape()
                   : exact_div(order.rows, handoff.lines).has_value();
    };
    const Stage& last = producer.stages.back();
    const std::optional<RowOrder> made = row_order(last);
    const auto is_stored_in_order = [&](const Store& store) {
      return !store.per_row && is_in_order(*made->output, store.offset, count);
    };
    if (!made || made->output->stores.empty() ||
        !has_these_lines(last, *made, &SlidingInput::output_shape) ||
        !std::ranges::all_of(made->output->stores, is_stored_in_order) ||
        (!producer.handoffs.empty() &&
         line_shape(producer, producer.handoffs.size()).lines != handoff.lines)) {
      return "it isn't made line by line";
    }

    const Stage& first = consumer->stages.front();
    const std::optional<RowOrder> read = row_order(first);
    const auto is_read_in_order = [&](const Size& offset) {
      return is_in_order(*read->input, offset, count);
    };
    if (!read || !reads(read->input) ||
        !has_these_lines(first, *read, &SlidingInput::input_shape) ||
        !std::ranges::all_of(offsets_read(*read->input, storage), is_read_in_order)) {
      return "it isn't read line by line";
    }
    return std::nullopt;
  }

  const std::vector<Storage>& storages_;
  const FusionOptions& options_;
  std::vector<int> readers_;
};

}  // namespace

void join_stages(FusedGraph& fused, const FusionOptions& options) {
  const Joiner joiner(fused, options);
  std::set<Value> explained;
  for (const Refusal& refusal : fused.refusals) {
    if (refusal.values.size() == 1) explained.insert(refusal.values[0]);
  }

  std::vector<Kernel> kernels;
  for (size_t i = 0; i < fused.kernels.size(); ++i) {
    Kernel& kernel = fused.kernels[i];
    Kernel* next = i + 1 < fused.kernels.size() ? &fused.kernels[i + 1] : nullptr;
    bool joins = false;
    for (const Result& result : kernel.results) {
      if (fused.storages[result.placement.storage].kind != Storage::Kind::Temporary) continue;
      const std::optional<std::string> reason = joiner.reason_to_store(kernel, result, next);
      joins = !reason;
      if (reason && explained.insert(result.value).second)
        fused.refusals.push_back({{result.value}, "stored between kernels: " + *reason});
    }
    if (joins) {
      *next = Joiner::joined(std::move(kernel), std::move(*next));
    } else {
      kernels.push_back(std::move(kernel));
    }
  }
  fused.kernels = std::move(kernels);
}

}  // namespace gw
