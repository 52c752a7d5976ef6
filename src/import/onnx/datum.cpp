#include "import/onnx/datum.h"

#include <algorithm>

#include "base/error.h"
#include "ops/elementary.h"

namespace gw::onnx {
namespace {

// How one of a loop's carried data goes from trip to trip.
struct Slot {
  enum class Mode : uint8_t {
    Tensor,
    // A sequence that trips only add to. Each gives just its new elements, so none is copied twice.
    Appended,
    Pooled,  // Any other sequence is carried whole.
    Empty,   // One that has shown no element yet, and so no type.
  };
  Datum first;
  Mode mode;
  std::optional<ElementForm> form;
  bool grows = false;
};
using Mode = Slot::Mode;

// A trip showed that a slot needs another mode or form, and has changed it.
struct SlotChanged {
  const Slot* slot;
};

class Carrier {
 public:
  explicit Carrier(const Data& carried) {
    for (const Datum& datum : carried) {
      if (!datum) fail_unsupported("a loop that carries an empty optional needs a constant count");
      slots_.push_back({datum, datum.tensor ? Mode::Tensor : Mode::Appended});
      if (datum.sequence) slots_.back().form = form_of(*datum.sequence);
    }
  }

  bool owns(const SlotChanged& change) const {
    return std::ranges::any_of(slots_, [&](const Slot& slot) { return &slot == change.slot; });
  }

  std::vector<Value> first_values(Graph& graph) const {
    std::vector<Value> values;
    for (const Slot& slot : slots_) {
      if (slot.mode == Mode::Tensor) values.push_back(slot.first.tensor);
      if (slot.mode == Mode::Tensor || slot.mode == Mode::Empty) continue;
      const Sequence& first = slot.first.sequence.value();
      if (slot.mode == Mode::Pooled) {
        const Pool pool = pooled(graph, first, slot.form.value());
        values.insert(values.end(), {pool.data, pool.table});
      } else {
        values.push_back(ops::size_value(graph, pool_size(first)));
      }
    }
    return values;
  }

  ops::Trip trip(ops::Body& body, Value number, const std::vector<Value>& values,
                 const DataStep& step) {
    const DataTrip given = step(body, number, arguments(values));
    ops::Trip trip{.go_on = given.go_on};
    std::vector<Value> joined;
    for (size_t i = 0; i < slots_.size(); ++i)
      pass_on(slots_[i], given.results.at(i), values, body, trip.results, joined);
    for (size_t i = slots_.size(); i < given.results.size(); ++i)
      trip.results.push_back(tensor_of(given.results[i], "a scan output"));
    trip.results.insert(trip.results.end(), joined.begin(), joined.end());
    trip.joined = joined_ = static_cast<int>(joined.size());
    return trip;
  }

  Data results(Graph& graph, const std::vector<Value>& values) const {
    Data data;
    auto next = values.begin();
    auto joined = values.end() - joined_;
    for (const Slot& slot : slots_) {
      Datum& last = data.emplace_back(slot.mode == Mode::Tensor ? *next++ : slot.first);
      if (slot.mode == Mode::Pooled) {
        last = Datum(Sequence{Pool{next[0], next[1], slot.form.value()}});
        next += 2;
      }
      if (slot.mode != Mode::Appended) continue;
      ++next;
      if (!slot.grows) continue;
      const Pool before = pooled(graph, slot.first.sequence.value(), slot.form.value());
      last = Datum(Sequence{Pool{concat({before.data, joined[0]}, 0),
                                 concat({before.table, joined[1]}, 0), before.form}});
      joined += 2;
    }
    data.insert(data.end(), next, values.end() - joined_);
    return data;
  }

 private:
  [[noreturn]] static void carry_whole(Slot& slot) {
    slot.form = form_of(slot.first.sequence.value());
    slot.mode = slot.form ? Mode::Pooled : Mode::Empty;
    throw SlotChanged{&slot};
  }

  Data arguments(const std::vector<Value>& values) {
    Data data;
    auto next = values.begin();
    for (Slot& slot : slots_) {
      switch (slot.mode) {
        case Mode::Tensor: data.emplace_back(*next++); break;
        case Mode::Empty: data.emplace_back(Sequence()); break;
        case Mode::Pooled:
          data.emplace_back(Sequence{Pool{next[0], next[1], slot.form.value()}});
          next += 2;
          break;
        case Mode::Appended:
          data.emplace_back(Sequence{.hidden = Hidden{&slot, [&slot] { carry_whole(slot); }}});
          ++next;
      }
    }
    return data;
  }

  // `values` are the trip's arguments, which lie in the same places as its results.
  static void pass_on(Slot& slot, const Datum& result, const std::vector<Value>& values,
                      ops::Body& body, std::vector<Value>& carried, std::vector<Value>& joined) {
    if (slot.mode == Mode::Tensor) return carried.push_back(tensor_of(result, "a carried value"));
    if (!result.sequence) fail("a trip takes a sequence, and must give one in its place");
    Sequence sequence = *result.sequence;
    if (slot.mode == Mode::Appended) {
      if (!sequence.hidden || sequence.hidden->owner != &slot) carry_whole(slot);
      sequence.hidden.reset();
    }
    const std::optional<ElementForm> before = slot.form;
    slot.form = common_form(before, seen_from_outside(form_of(sequence), body));
    if (slot.mode != Mode::Appended && slot.form != before) {
      slot.mode = Mode::Pooled;
      throw SlotChanged{&slot};
    }
    if (slot.mode == Mode::Empty) return;
    if (slot.mode == Mode::Pooled) {
      const Pool pool = pooled(body.graph(), sequence, slot.form.value());
      carried.insert(carried.end(), {pool.data, pool.table});
      return;
    }
    const Value used = values[carried.size()];
    carried.push_back(used + ops::size_value(body.graph(), pool_size(sequence)));
    slot.grows = !sequence.listed.empty();
    if (!slot.grows) return;
    const Pool added = moved_by(pooled(body.graph(), sequence, slot.form.value()), used);
    joined.insert(joined.end(), {added.data, added.table});
  }

  std::vector<Slot> slots_;
  int joined_ = 0;
};

}  // namespace

Value tensor_of(const Datum& datum, std::string_view what) {
  if (!datum.tensor) {
    fail("{} must be a tensor, but it is {}", what,
         datum.sequence ? "a sequence" : "an empty optional");
  }
  return datum.tensor;
}

std::vector<Value> tensors_of(const Data& data, std::string_view what) {
  std::vector<Value> values;
  for (const Datum& datum : data) values.push_back(tensor_of(datum, what));
  return values;
}

Datum captured(Datum datum, ops::Body& body) {
  if (datum.tensor) datum.tensor = body.capture(datum.tensor);
  if (!datum.sequence) return datum;
  datum.sequence->reveal();
  for (Value& value : datum.sequence->listed) value = body.capture(value);
  if (std::optional<Pool>& pool = datum.sequence->pool) {
    pool->data = body.capture(pool->data);
    pool->table = body.capture(pool->table);
  }
  return datum;
}

// Each change moves a slot to a more general mode or form, so this ends.
Data loop_over_data(const ops::LoopBounds& bounds, const Data& carried, const DataStep& step,
                    ops::Symbols& symbols) {
  Graph& graph = bounds.most_trips.graph();
  Carrier carrier(carried);
  const auto trip = [&](ops::Body& body, Value number, const std::vector<Value>& values) {
    return carrier.trip(body, number, values, step);
  };
  while (true) {
    try {
      return carrier.results(graph, ops::loop(bounds, carrier.first_values(graph), trip, symbols));
    } catch (const SlotChanged& change) {
      if (!carrier.owns(change)) throw;
    }
  }
}

}  // namespace gw::onnx
