#include "codegen/gpu/workgroup.h"

#include <fmt/format.h>

#include <utility>

#include "base/checked.h"
#include "base/error.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen::gpu {

using gpu_schedule::run_bytes;

Workgroup::Workgroup(const Surroundings& surroundings, int thread_count)
    : KernelFrame(surroundings),
      gpu(*target.gpu),
      threads(thread_count),
      thread(builder.symbol_for({&builder, "%thread", DType::I64})) {
  builder.abilities = {.is_gpu = true, .has_f32_library = target.is_opencl()};
}

Pointer Workgroup::shared_past_limit(DType dtype, int64_t count) {
  const Pointer all{&builder, "%shared", DType::U8, shared_bytes_, Space::Shared, run_bytes};
  shared_bytes_ += ceil_divide(count * byte_width(dtype), run_bytes) * run_bytes;
  most_shared_bytes_ = std::max(most_shared_bytes_, shared_bytes_);
  return retyped(all, dtype);
}

Pointer Workgroup::shared(DType dtype, int64_t count) {
  Pointer start = shared_past_limit(dtype, count);
  ensure(shared_bytes_ <= gpu.shared_bytes, "a kernel asks for too much shared memory");
  return start;
}

void Workgroup::barrier() {
  ensure(divergence_ == 0 && !is_writing_, "a barrier is where not all threads may reach it");
  builder.write("gpu.barrier");
}

void Workgroup::writing(const Builder::Block& writes) {
  is_writing_ = true;
  writes();
  is_writing_ = false;
}

void Workgroup::write(const Val& value, const Pointer& to) const {
  ensure(is_writing_, "shared memory is written without barriers");
  store(value, to, {value.lanes});
}

void Workgroup::publish(const Builder::Block& writes) {
  barrier();
  writing(writes);
  barrier();
}

// The twin's copy lands at once, which is the earliest that a real one may.
void Workgroup::copy_asynchronously(const Pointer& from, const Pointer& to, int bytes,
                                    const Condition& exist) {
  ensure(is_writing_ && gpu.copies_asynchronously(), "an asynchronous copy is out of place");
  ensure(std::min(alignment_of(from), alignment_of(to)) >= bytes, "a copy isn't aligned");
  const Val zero = builder.integer(DType::U32, 0);
  const Condition reads = builder.both(exist, is_wanted_);
  if (target.is_opencl()) {
    return write(select(reads, load(retyped(from, DType::U32), {bytes / 4}), zero),
                 retyped(to, DType::U32));
  }
  has_copies_ = true;
  // Only the widest copy may pass by the nearest cache.
  builder.write(fmt::format(
      R"(llvm.call_intrinsic "llvm.nvvm.cp.async.{}.shared.global.{}.s"({}, {}, {}) : ({}, {}, i32) -> ())",
      bytes == run_bytes ? "cg" : "ca", bytes, settle(to).base, settle(from).base,
      select(reads, builder.integer(DType::U32, bytes), zero).name, to.type(), from.type()));
}

void Workgroup::end_copies() {
  if (has_copies_) builder.write("nvvm.cp.async.commit.group");
}

void Workgroup::await_copies(int groups_left) {
  if (has_copies_) builder.write(fmt::format("nvvm.cp.async.wait.group {}", groups_left));
}

// Left alone, AMD's scheduler waits for a step's loads before it starts on the products.
void Workgroup::keep_order() {
  if (target.machine == "hip") builder.write("rocdl.sched.barrier 0");
}

// Each step is one group of copies. A slot is filled again after the barrier that follows its use.
void Workgroup::pipeline(int stages, const Size& steps, const Fetch& fetch, const Use& use) {
  const bool has_outer_copies = std::exchange(has_copies_, false);
  const auto start = [&](const Size& step, const Size& slot) {
    is_wanted_ = stages == 1 ? Condition{true, {}} : builder.less(step, steps);
    Builder::Block complete;
    writing(
        [&] { complete = fetch(stages == 1 ? step : builder.let(min(step, steps - 1)), slot); });
    end_copies();
    return complete;
  };
  if (stages == 1) {
    builder.loop(0, steps, [&](const Size& step) {
      barrier();
      writing(start(step, 0));
      await_copies(0);
      barrier();
      use(step, 0);
    });
  } else {
    builder.when(builder.less(0, steps), [&] {
      barrier();
      builder.loop(0, stages - 1, [&](const Size& step) { writing(start(step, step)); });
      const auto go_on = [&](const Size& step) {
        await_copies(stages - 2);
        barrier();
        const Size ahead = builder.let(step + stages - 1);
        const Builder::Block complete = start(ahead, digits_of(builder, ahead, {0, stages})[1]);
        keep_order();
        use(step, digits_of(builder, step, {0, stages})[1]);
        keep_order();
        writing(complete);
      };
      // Unrolled, the steps would run into each other, and take more registers than there are.
      builder.loop(0, steps, 1, go_on, /*may_unroll=*/target.is_opencl());
      await_copies(0);
    });
  }
  has_copies_ = has_outer_copies;
}

// Where a branch with barriers doesn't end in one, PoCL sends all threads the way of the first.
void Workgroup::choose(const Condition& condition, const Builder::Block& then,
                       const Builder::Block& otherwise) {
  const auto closed = [&](const Builder::Block& body) {
    return [&] {
      if (body) body();
      if (target.is_opencl() && !condition.known) barrier();
    };
  };
  builder.when(condition, closed(then), closed(otherwise));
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

// Shuffles move 32 bits.
Val Workgroup::from_partner(const Val& value, int distance) {
  ensure(divergence_ == 0, "a shuffle is where not all threads may reach it");
  const auto moved = [&](const Val& word) {
    const std::string name = fmt::format("%shuffled{}", names_++);
    builder.write(fmt::format("{0}, {0}_valid = gpu.shuffle xor {1}, {2}, {3} : {4}", name,
                              word.name, builder.integer(DType::I32, distance).name,
                              builder.integer(DType::I32, gpu.subgroup_width).name, word.type()));
    return Val{&builder, name, word.dtype};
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

  const Scope scope(*this);
  const DType dtype = value.dtype;
  const DType stored = dtype == DType::Bool ? DType::U8 : dtype;
  const Pointer parts = shared(stored, threads);
  publish([&] { write(cast(value, stored), parts + thread); });
  const Size first =
      builder.let(thread - digits_of(builder, thread, {0, count, stride})[1] * stride);
  // PoCL repeats a plain load where its value is needed, by when the memory may hold another.
  const auto part = [&](int number) {
    const Pointer at = settle(parts + (first + number * stride));
    return cast(builder.define(
                    stored, 1,
                    fmt::format("llvm.load {}{} : {} -> {}", target.is_opencl() ? "volatile " : "",
                                at.base, at.type(), type_name(stored, 1))),
                dtype);
  };
  value = part(0);
  for (int number = 1; number < count; ++number) value = apply(fn, {value, part(number)});
  return value;
}

KernelCode Workgroup::finish(const Size& tasks) {
  // NVIDIA's GPUs give more than 48 KB only to a launch that asks for it.
  const bool asks_at_launch = target.machine == "cuda";
  if (most_shared_bytes_ > 0) {
    builder.declare(fmt::format(
        "llvm.mlir.global {} @shared() {{addr_space = 3 : i32, alignment = 128 : i64}} : "
        "!llvm.array<{} x i32>",
        asks_at_launch ? "external" : "internal", asks_at_launch ? 0 : most_shared_bytes_ / 4));
  }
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
  const size_t sizes = builder.size_arguments().size();
  const size_t most_bytes = target.is_opencl() ? 1024 : 4096;  // What every device takes.
  const bool has_table = sizes > 2 && 16 * (text.buffers + size_t{1}) + 8 * sizes > most_bytes;
  if (has_table) take_place("sizes");
  take_place("status");
  for (size_t i = 0; i < sizes; ++i) {
    if (has_table) {
      places += fmt::format(
          "  %size{0}_at = llvm.getelementptr %sizes[{0}] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i64\n"
          "  %size{0} = llvm.load %size{0}_at : !llvm.ptr<1> -> i64\n",
          i);
    } else {
      parameters.push_back(fmt::format("%size{}: i64", i));
    }
  }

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
  KernelCode code = take_code(
      fmt::format(
          "gpu.module @device {{\n"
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
          target.is_opencl() ? fmt::format("attributes {{intel_reqd_sub_group_size = {} : i32}}",
                                           gpu.subgroup_width)
                             : "",
          threads, task_bound, places,
          most_shared_bytes_ > 0 ? "  %shared = llvm.mlir.addressof @shared : !llvm.ptr<3>\n" : "",
          text.body, text.can_fail ? report : ""),
      tasks);
  code.threads = threads;
  code.has_size_table = has_table;
  code.shared_bytes = asks_at_launch ? most_shared_bytes_ : 0;
  return code;
}

}  // namespace gw::codegen::gpu
