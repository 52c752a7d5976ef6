#include "format/plan_codec.h"

#include <plan_generated.h>

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "base/error.h"
#include "format/call_check.h"
#include "format/state_check.h"

namespace gw {
namespace {

using schema::Operation;

// The stored numbers are frozen, whatever becomes of the enums that they stand for.
template <typename Ours, typename Stored, size_t Count>
using Numbering = std::array<std::pair<Ours, Stored>, Count>;

constexpr Numbering<Size::Atom::Kind, Operation, 4> operations{{
    {Size::Atom::Kind::FloorDiv, Operation::FloorDiv},
    {Size::Atom::Kind::Min, Operation::Min},
    {Size::Atom::Kind::Max, Operation::Max},
    {Size::Atom::Kind::Broadcast, Operation::Broadcast},
}};
constexpr Numbering<Requirement::Kind, schema::Relation, 3> relations{{
    {Requirement::Kind::Equal, schema::Relation::Equal},
    {Requirement::Kind::AtMost, schema::Relation::AtMost},
    {Requirement::Kind::BroadcastsTo, schema::Relation::BroadcastsTo},
}};
constexpr Numbering<Buffer::Kind, schema::Storage, 4> storages{{
    {Buffer::Kind::Input, schema::Storage::Input},
    {Buffer::Kind::Output, schema::Storage::Output},
    {Buffer::Kind::Weight, schema::Storage::Weight},
    {Buffer::Kind::Temporary, schema::Storage::Temporary},
}};

constexpr Numbering<Call::Routine, schema::Routine, 10> routines{{
    {Call::Routine::ReadSize, schema::Routine::ReadSize},
    {Call::Routine::SortAscending, schema::Routine::SortAscending},
    {Call::Routine::SortDescending, schema::Routine::SortDescending},
    {Call::Routine::Suppress, schema::Routine::Suppress},
    {Call::Routine::SuppressRanked, schema::Routine::SuppressRanked},
    {Call::Routine::Fourier, schema::Routine::Fourier},
    {Call::Routine::InverseFourier, schema::Routine::InverseFourier},
    {Call::Routine::If, schema::Routine::If},
    {Call::Routine::Loop, schema::Routine::Loop},
    {Call::Routine::Scatter, schema::Routine::Scatter},
}};
constexpr Numbering<State::Update, schema::Update, 4> updates{{
    {State::Update::Replace, schema::Update::Replace},
    {State::Update::ReplaceUnlessEmpty, schema::Update::ReplaceUnlessEmpty},
    {State::Update::Overwrite, schema::Update::Overwrite},
    {State::Update::Append, schema::Update::Append},
}};

template <typename Ours, typename Stored, size_t Count>
Stored stored(const Numbering<Ours, Stored, Count>& numbering, Ours value) {
  for (const auto& [ours, number] : numbering) {
    if (ours == value) return number;
  }
  fail_internally("the file format has no number for {}", static_cast<int>(value));
}

template <typename Ours, typename Stored, size_t Count>
Ours restored(const Numbering<Ours, Stored, Count>& numbering, Stored value) {
  for (const auto& [ours, number] : numbering) {
    if (number == value) return ours;
  }
  fail("the plan uses the unknown code {}", static_cast<int>(value));
}

template <typename Table>
Table& append(std::vector<std::unique_ptr<Table>>& tables) {
  return *tables.emplace_back(std::make_unique<Table>());
}

class Encoder {
 public:
  schema::PlanT encode(const Plan& plan) && {
    // In this order, a long chain of them needs no deep recursion.
    for (const Size::Factor& atom : derived_in(sizes_in(plan)))
      index(Size::from_terms({{1, {atom}}}));
    for (const TensorInfo& input : plan.inputs) encode(input, append(root_.inputs));
    for (const TensorInfo& output : plan.outputs) encode(output, append(root_.outputs));
    root_.lossy = plan.lossy;
    root_.assumed_of_names = plan.assumptions.of_names;
    root_.assumed_of_ranks = plan.assumptions.of_ranks;
    root_.takes_random_key = plan.takes_random_key;
    root_.flushes_subnormals = plan.flushes_subnormals;
    for (const auto& [name, value] : plan.metadata) append(root_.metadata) = {{}, name, value};
    for (const auto& [kind, lhs, rhs, context, assumption] : plan.requirements) {
      append(root_.requirements) = {
          {}, stored(relations, kind), index(lhs), index(rhs), context, assumption};
    }
    for (const Buffer& buffer : plan.buffers) {
      append(root_.buffers) = {{},
                               stored(storages, buffer.kind),
                               buffer.index,
                               index(buffer.bytes),
                               buffer.dtype ? static_cast<uint8_t>(*buffer.dtype) : uint8_t{0}};
    }
    for (const Launch& launch : plan.launches) {
      schema::ActionUnion& action = append(root_.steps).action;
      launch.call ? action.Set(encode_call(launch)) : action.Set(encode(launch));
    }
    for (const auto& [nodes, reason] : plan.declined) append(root_.declined) = {{}, nodes, reason};
    for (const auto& [update, output, axis, first, buffers, room, follows] : plan.states) {
      append(root_.states) = {{},
                              stored(updates, update),
                              output,
                              axis.value_or(-1),
                              indices(first),
                              buffers,
                              index(room),
                              follows};
    }
    root_.last = plan.last;
    root_.gains_from_own_types = plan.gains_from_own_types;
    return std::move(root_);
  }

 private:
  void encode(const TensorInfo& info, schema::PortT& port) {
    port = {{}, info.name, static_cast<uint8_t>(info.dtype), indices(info.shape), info.axis_names};
  }

  std::unique_ptr<schema::GridT> encode(const Grid& grid) {
    auto table = std::make_unique<schema::GridT>();
    *table = {{},
              index(grid.cells),
              index(grid.least_blocks),
              index(grid.most_blocks),
              index(grid.panels),
              grid.task_cost,
              grid.prepare_cost};
    return table;
  }

  schema::LaunchT encode(const Launch& launch) {
    schema::LaunchT table;
    table.function = launch.function;
    table.buffers = launch.buffers;
    table.sizes = indices(launch.sizes);
    table.tasks = index(launch.tasks);
    table.scratch_bytes = index(launch.scratch_bytes);
    table.name = launch.name;
    table.kind = launch.kind;
    table.nodes = launch.nodes;
    table.flops = index(launch.flops);
    table.bytes = index(launch.bytes);
    table.threads = launch.threads;
    if (launch.grid) table.grid = encode(*launch.grid);
    table.schedule = launch.schedule;
    table.compute = launch.compute;
    table.shared_bytes = static_cast<uint32_t>(launch.shared_bytes);
    table.has_size_table = launch.has_size_table;
    for (const Alternative& other : launch.alternatives) {
      append(table.alternatives) = {{},
                                    other.function,
                                    other.buffers,
                                    indices(other.sizes),
                                    index(other.tasks),
                                    other.threads,
                                    static_cast<uint32_t>(other.shared_bytes),
                                    other.schedule,
                                    other.has_size_table};
    }
    return table;
  }

  schema::CallT encode_call(const Launch& launch) {
    const Call& call = *launch.call;
    schema::CallT table;
    table.launch = std::make_unique<schema::LaunchT>(encode(launch));
    table.routine = stored(routines, call.routine);
    table.defines = call.defines;
    table.carried = call.carried;
    table.joined = call.joined;
    table.axis = call.axis;
    for (const TensorInfo& operand : call.operands) encode(operand, append(table.operands));
    for (const TensorInfo& result : call.results) encode(result, append(table.results));
    for (const Plan& body : call.bodies) append(table.bodies) = Encoder().encode(body);
    return table;
  }

  std::vector<uint32_t> indices(const std::vector<Size>& sizes) {
    std::vector<uint32_t> result(sizes.size());
    std::ranges::transform(sizes, result.begin(), [&](const Size& size) { return index(size); });
    return result;
  }

  uint32_t index(const Size& size) {
    if (const auto found = known_.find(size); found != known_.end()) return found->second;
    schema::ExpressionT expression = outermost_operation(size);
    append(root_.expressions) = std::move(expression);
    return known_[size] = static_cast<uint32_t>(root_.expressions.size() - 1);
  }

  schema::ExpressionT outermost_operation(const Size& size) {
    const auto binary = [&](Operation operation, const Size& lhs, const Size& rhs) {
      return schema::ExpressionT{.operation = operation, .lhs = index(lhs), .rhs = index(rhs)};
    };
    if (size.is_constant()) return {.operation = Operation::Constant, .constant = size.offset()};
    if (const auto* name = size.as_symbol()) {
      return {.operation = Operation::Symbol, .symbol = *name};
    }
    if (const Size::Atom* atom = size.as_atom()) {
      if (atom->derivation) return binary(Operation::Derived, atom->derivation->formula, 0);
      return binary(stored(operations, atom->kind), atom->lhs, atom->rhs);
    }
    Size::Term term = size.terms().front();
    if (const Size first = Size::from_terms({term}); first != size) {
      return binary(Operation::Add, first, size - first);
    }
    const Size factor = Size::from_terms({{1, {term.factors.back()}}});
    term.factors.pop_back();
    return binary(Operation::Multiply, factor,
                  term.factors.empty() ? Size(term.coefficient) : Size::from_terms({term}));
  }

  schema::PlanT root_;
  std::map<Size, uint32_t, FormOrder> known_;
};

void check_index(int64_t index, size_t count, std::string_view what) {
  if (index < 0 || index >= count) fail("the plan refers to {} {} of {}", what, index, count);
}

class Decoder {
 public:
  explicit Decoder(size_t weight_count) : weight_count_(weight_count) {}

  Plan decode(const schema::PlanT& root, bool is_body) && {
    for (const auto& expression : root.expressions) sizes_.push_back(decode(*expression));
    for (const auto& port : root.inputs) {
      plan_.inputs.push_back(is_body ? decode(*port) : decode_input(*port));
    }
    for (const auto& port : root.outputs) plan_.outputs.push_back(decode(*port));
    plan_.lossy = root.lossy;
    plan_.assumptions = {root.assumed_of_names, root.assumed_of_ranks};
    plan_.takes_random_key = root.takes_random_key && !is_body;
    plan_.flushes_subnormals = root.flushes_subnormals;
    for (const auto& property : root.metadata) plan_.metadata[property->name] = property->value;
    for (const auto& fact : root.requirements) {
      plan_.requirements.push_back({restored(relations, fact->relation), size(fact->lhs),
                                    size(fact->rhs), fact->context, fact->assumption});
    }
    for (const auto& buffer : root.buffers) plan_.buffers.push_back(decode(*buffer));
    for (const auto& step : root.steps) plan_.launches.push_back(decode(*step));
    for (const auto& entry : root.declined) plan_.declined.push_back({entry->nodes, entry->reason});
    for (const auto& state : root.states) {
      plan_.states.push_back({restored(updates, state->update), state->output,
                              state->axis < 0 ? std::nullopt : std::optional(state->axis),
                              sizes(state->first), state->buffers, size(state->room),
                              state->follows_from_itself});
    }
    check_states(plan_);
    plan_.last = root.last;
    plan_.gains_from_own_types = root.gains_from_own_types;
    return std::move(plan_);
  }

 private:
  const Size& size(uint32_t index) const {
    check_index(index, sizes_.size(), "size");
    return sizes_[index];
  }

  Shape sizes(const std::vector<uint32_t>& indices) const {
    Shape shape(indices.size());
    std::ranges::transform(indices, shape.begin(), [&](uint32_t index) { return size(index); });
    return shape;
  }

  Size decode(const schema::ExpressionT& expression) const {
    if (expression.operation == Operation::Constant) return expression.constant;
    if (expression.operation == Operation::Symbol) return Size::symbol(expression.symbol);
    const Size& lhs = size(expression.lhs);
    const Size& rhs = size(expression.rhs);
    if (expression.operation == Operation::Derived) return derived(lhs);
    if (expression.operation == Operation::Add) return lhs + rhs;
    if (expression.operation == Operation::Multiply) return lhs * rhs;
    return combine(restored(operations, expression.operation), lhs, rhs);
  }

  TensorInfo decode(const schema::PortT& port) const {
    const auto dtype = dtype_from_number(port.element_type);
    if (!dtype) fail("'{}' has the unknown element type {}", port.name, port.element_type);
    return {port.name, *dtype, sizes(port.shape), port.axis_names};
  }

  TensorInfo decode_input(const schema::PortT& port) const {
    TensorInfo input = decode(port);
    for (const Size& size : input.shape) {
      if (!size.is_constant() && !size.as_symbol()) {
        fail("the input '{}' has the computed size {}", input.name, to_string(size));
      }
    }
    return input;
  }

  Buffer decode(const schema::BufferT& buffer) const {
    const Buffer::Kind kind = restored(storages, buffer.storage);
    if (kind == Buffer::Kind::Input)
      check_index(buffer.index, plan_.inputs.size() + plan_.takes_random_key, "input");
    if (kind == Buffer::Kind::Output) check_index(buffer.index, plan_.outputs.size(), "output");
    if (kind == Buffer::Kind::Weight) check_index(buffer.index, weight_count_, "weight");
    return {kind, buffer.index, size(buffer.bytes), dtype_from_number(buffer.element_type)};
  }

  Launch decode(const schema::StepT& step) const {
    const schema::CallT* call = step.action.AsCall();
    const schema::LaunchT* launch = call ? call->launch.get() : step.action.AsLaunch();
    if (!launch) fail("the plan has a step of an unknown kind");
    for (const int buffer : launch->buffers) check_index(buffer, plan_.buffers.size(), "buffer");
    return {.function = launch->function,
            .buffers = launch->buffers,
            .sizes = sizes(launch->sizes),
            .tasks = size(launch->tasks),
            .scratch_bytes = size(launch->scratch_bytes),
            .name = launch->name,
            .kind = launch->kind,
            .nodes = launch->nodes,
            .flops = size(launch->flops),
            .bytes = size(launch->bytes),
            .call = call ? std::optional(decode(*call)) : std::nullopt,
            .threads = launch->threads,
            .grid = launch->grid ? std::optional(decode(*launch->grid)) : std::nullopt,
            .schedule = launch->schedule,
            .compute = launch->compute,
            .shared_bytes = launch->shared_bytes,
            .alternatives = alternatives_of(*launch),
            .has_size_table = launch->has_size_table};
  }

  std::vector<Alternative> alternatives_of(const schema::LaunchT& launch) const {
    std::vector<Alternative> all;
    for (const auto& other : launch.alternatives) {
      if (!std::ranges::is_permutation(other->buffers, launch.buffers))
        fail("the plan has an alternative with other buffers than its launch");
      all.push_back({other->function, other->buffers, sizes(other->sizes), size(other->tasks),
                     other->threads, other->shared_bytes, other->schedule, other->has_size_table});
    }
    return all;
  }

  Grid decode(const schema::GridT& grid) const {
    return {size(grid.cells),  size(grid.least_blocks), size(grid.most_blocks),
            size(grid.panels), grid.task_cost,          grid.prepare_cost};
  }

  Call decode(const schema::CallT& table) const {
    Call call{.routine = restored(routines, table.routine),
              .defines = table.defines,
              .carried = table.carried,
              .joined = table.joined,
              .axis = table.axis};
    for (const auto& port : table.operands) call.operands.push_back(decode(*port));
    for (const auto& port : table.results) call.results.push_back(decode(*port));
    for (const auto& body : table.bodies)
      call.bodies.push_back(Decoder(weight_count_).decode(*body, /*is_body=*/true));
    if (call.operands.size() + call.results.size() != table.launch->buffers.size()) {
      fail("the plan has a call with the wrong number of buffers");
    }
    check_call(call);
    return call;
  }

  std::vector<Size> sizes_;
  size_t weight_count_;
  Plan plan_;
};

// FlatBuffers verifies only the four-byte alignment of a vector's length.
bool has_aligned_vectors(const schema::Plan& plan) {
  const auto* wide = plan.weight_bytes();
  if (wide && wide->size() > 0 &&
      reinterpret_cast<uintptr_t>(wide->Data()) % alignof(uint64_t) != 0)
    return false;
  for (uint32_t step = 0; plan.steps() && step < plan.steps()->size(); ++step) {
    const schema::Call* call = plan.steps()->Get(step)->action_as_Call();
    for (uint32_t body = 0; call && call->bodies() && body < call->bodies()->size(); ++body) {
      if (!has_aligned_vectors(*call->bodies()->Get(body))) return false;
    }
  }
  for (uint32_t next = 0; plan.fallbacks() && next < plan.fallbacks()->size(); ++next) {
    if (!has_aligned_vectors(*plan.fallbacks()->Get(next)->plan())) return false;
  }
  return true;
}

}  // namespace

std::vector<std::byte> encode_plan(const Plan& plan, std::vector<uint64_t> weight_bytes,
                                   std::span<const Fallback> fallbacks) {
  schema::PlanT root = Encoder().encode(plan);
  root.weight_bytes = std::move(weight_bytes);
  for (const auto& [features, own, code] : fallbacks) {
    schema::FallbackT& stored = append(root.fallbacks);
    stored.features = features;
    stored.plan = std::make_unique<schema::PlanT>(Encoder().encode(own));
    const auto* first = reinterpret_cast<const uint8_t*>(code.data());
    stored.code.assign(first, first + code.size());
  }
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schema::Plan::Pack(builder, &root));
  const auto bytes = std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
  return {bytes.begin(), bytes.end()};
}

StoredPlan decode_plan(std::span<const std::byte> bytes) {
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) fail("the plan is too large");
  // Each level of control flow nests three tables.
  constexpr int deepest_table = 256;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(),
                                 deepest_table, bytes.size());
  if (!schema::VerifyPlanBuffer(verifier) || !has_aligned_vectors(*schema::GetPlan(bytes.data())))
    fail("the plan is malformed");
  const auto root = schema::UnPackPlan(bytes.data());
  const auto decode = [&](const schema::PlanT& plan) {
    return Decoder(root->weight_bytes.size()).decode(plan, /*is_body=*/false);
  };
  StoredPlan stored{decode(*root), root->weight_bytes};
  for (const auto& fallback : root->fallbacks) {
    const auto code = std::as_bytes(std::span(fallback->code));
    stored.fallbacks.push_back(
        {fallback->features, decode(*fallback->plan), {code.begin(), code.end()}});
  }
  return stored;
}

}  // namespace gw
