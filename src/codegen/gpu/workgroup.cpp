#include "codegen/gpu/workgroup.h"

#include <fmt/format.h>

#include "base/error.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen::gpu {

void Shared::set(const Size& index, const Val& value) const {
  ensure(group->is_publishing_, "shared memory is written without barriers");
  store(value, start + index);
}

Workgroup::Workgroup(const Surroundings& surroundings, int thread_count)
    : KernelFrame(surroundings),
      gpu(*target.gpu),
      threads(thread_count),
      thread(builder.symbol_for({&builder, "%thread", DType::I64})) {}

Shared Workgroup::shared(DType dtype, int64_t count) {
  shared_bytes_ += count * byte_width(dtype);
  ensure(shared_bytes_ <= gpu.shared_bytes, "a kernel asks for too much shared memory");
  const std::string name = fmt::format("shared{}", names_++);
  builder.declare(fmt::format(
      "llvm.mlir.global internal @{}() {{addr_space = 3 : i32, alignment = 16 : i64}} : "
      "!llvm.array<{} x {}>",
      name, count, type_name(dtype == DType::Bool ? DType::U8 : dtype, 1)));
  shared_addresses_ += fmt::format("  %{0} = llvm.mlir.addressof @{0} : !llvm.ptr<3>\n", name);
  return {this, {&builder, "%" + name, dtype, 0, Space::Shared}};
}

void Workgroup::publish(const Builder::Block& writes) {
  ensure(divergence_ == 0 && !is_publishing_, "a barrier is where not all threads may reach it");
  builder.write("gpu.barrier");
  is_publishing_ = true;
  writes();
  is_publishing_ = false;
  builder.write("gpu.barrier");
}

void Workgroup::only_if(const Condition& condition, const Builder::Block& body) {
  ++divergence_;
  builder.when(condition, body);
  --divergence_;
}

Size Workgroup::for_each_element(const Size& count, const std::function<void(const Size&)>& body) {
  const Size element = builder.let(task() * threads + thread);
  only_if(builder.is_multiple(count, threads) ? Condition{true, {}} : builder.less(element, count),
          [&] { body(element); });
  return ceil_div(count, threads);
}

Val Workgroup::shuffle(const char* mode, const Val& word, const Val& lane) {
  ensure(divergence_ == 0, "a shuffle is where not all threads may reach it");
  const std::string name = fmt::format("%shuffled{}", names_++);
  builder.write(fmt::format("{0}, {0}_valid = gpu.shuffle {1} {2}, {3}, {4} : {5}", name, mode,
                            word.name, lane.name,
                            builder.integer(DType::I32, gpu.subgroup_width).name, word.type()));
  return {&builder, name, word.dtype};
}

Val Workgroup::from_lane(const Val& word, const Size& lane) {
  return shuffle("idx", word, cast(builder.index(lane), DType::I32));
}

// Shuffles move 32 bits.
Val Workgroup::from_partner(const Val& value, int distance) {
  const auto moved = [&](const Val& word) {
    return shuffle("xor", word, builder.integer(DType::I32, distance));
  };
  if (byte_width(value.dtype) == 4) return moved(value);
  if (byte_width(value.dtype) < 4) return cast(moved(cast(value, DType::U32)), value.dtype);
  const Val bits = convert("arith.bitcast", value, DType::U64);
  const Val half = builder.integer(DType::U64, 32);
  const Val low = cast(moved(cast(bits, DType::U32)), DType::U64);
  const Val high = moved(cast(elementwise("arith.shrui", {bits, half}), DType::U32));
  return convert("arith.bitcast",
                 apply(Fn::Or, {low, elementwise("arith.shli", {cast(high, DType::U64), half})}),
                 value.dtype);
}

Val Workgroup::combine(Fn fn, Val value, int count, int stride) {
  for (; count > 1 && stride < gpu.subgroup_width; count /= 2, stride *= 2)
    value = apply(fn, {value, from_partner(value, stride)});
  if (count == 1) return value;

  const Shared parts = shared(value.dtype, threads);
  publish([&] { parts.set(thread, value); });
  const Size first =
      builder.let(thread - digits_of(builder, thread, {0, count, stride})[1] * stride);
  value = parts.get(first);
  for (int part = 1; part < count; ++part)
    value = apply(fn, {value, parts.get(first + part * stride)});
  return value;
}

KernelCode Workgroup::finish(const Size& tasks) {
  const Builder::Text text = builder.finish();
  std::vector<std::string> parameters;
  std::string places;
  // Buffers that share a block never overlap.
  const auto take_place = [&](const std::string& name) {
    parameters.push_back(
        fmt::format("%{0}_block: !llvm.ptr<1> {{llvm.noalias}}, %{0}_offset: i64", name));
    places += fmt::format(
        "  %{0} = llvm.getelementptr %{0}_block[%{0}_offset] : (!llvm.ptr<1>, i64) -> "
        "!llvm.ptr<1>, i8\n",
        name);
  };
  for (int i = 0; i < text.buffers; ++i) take_place(fmt::format("buffer{}", i));
  take_place("status");
  for (size_t i = 0; i < builder.size_arguments().size(); ++i)
    parameters.push_back(fmt::format("%size{}: i64", i));

  const std::string report = fmt::format(
      "  %failed = arith.trunci {0} : i32 to i1\n"
      "  scf.if %failed {{\n"
      "    llvm.store {0}, %status : i32, !llvm.ptr<1>\n"
      "  }}\n",
      text.status);
  // The bounds let LLVM work out indices in 32 bits.
  constexpr int64_t most_tasks = std::numeric_limits<int32_t>::max();
  const int64_t task_bound =
      tasks.is_constant() ? std::clamp<int64_t>(tasks.constant(), 1, most_tasks) : most_tasks;
  KernelCode code =
      take_code(fmt::format("gpu.module @device {{\n"
                            "{}\n"
                            "llvm.func @kernel({}) {} {{\n"
                            "  %thread_id = gpu.thread_id x upper_bound {}\n"
                            "  %thread = arith.index_castui %thread_id : index to i64\n"
                            "  %block_id = gpu.block_id x upper_bound {}\n"
                            "  %begin = arith.index_castui %block_id : index to i64\n"
                            "{}{}{}{}"
                            "  llvm.return\n"
                            "}}\n"
                            "}}\n",
                            text.declarations, fmt::join(parameters, ", "),
                            target.machine == "opencl"
                                ? fmt::format("attributes {{intel_reqd_sub_group_size = {} : i32}}",
                                              gpu.subgroup_width)
                                : "",
                            threads, task_bound, places, shared_addresses_, text.body,
                            text.can_fail ? report : ""),
                tasks);
  code.threads = threads;
  return code;
}

}  // namespace gw::codegen::gpu
