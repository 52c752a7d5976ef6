#include "codegen/cpu/frame.h"

#include <fmt/format.h>

#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

// The work is in a function of its own, because only arguments can promise not to alias.
std::string with_kernel_abi(const Builder::Text& text, size_t sizes, bool has_grid) {
  std::string parameters;
  std::string unpacking;
  std::string arguments;
  std::string types;
  const auto unpack = [&](const char* name, size_t count, const char* type,
                          const char* attributes) {
    for (size_t i = 0; i < count; ++i) {
      parameters += fmt::format(", %{}{}: {}{}", name, i, type, attributes);
      unpacking += fmt::format(
          "  %{0}{1}_at = llvm.getelementptr %{0}s[{1}] : (!llvm.ptr) -> !llvm.ptr, {2}\n"
          "  %{0}{1} = llvm.load %{0}{1}_at : !llvm.ptr -> {2}\n",
          name, i, type);
      arguments += fmt::format(", %{}{}", name, i);
      types += fmt::format(", {}", type);
    }
  };
  unpack("buffer", text.buffers, "!llvm.ptr", " {llvm.noalias}");
  unpack("size", sizes + (has_grid ? 1 : 0), "i64", "");
  const std::string body =
      has_grid ? fmt::format("  %blocks = llvm.freeze %size{} : i64\n{}", sizes, text.body)
               : text.body;
  return fmt::format(
      "{}\n"
      "llvm.func internal @tasks(%begin: i64, %end: i64, %scratch: !llvm.ptr {{llvm.noalias}}{}) "
      "-> i32 {{\n"
      "{}  llvm.return {} : i32\n"
      "}}\n"
      "llvm.func @kernel(%buffers: !llvm.ptr, %sizes: !llvm.ptr, %begin: i64, %end: i64, %scratch: "
      "!llvm.ptr) -> i32 {{\n"
      "{}"
      "  %status = llvm.call @tasks(%begin, %end, %scratch{}) : (i64, i64, !llvm.ptr{}) -> i32\n"
      "  llvm.return %status : i32\n"
      "}}\n",
      text.declarations, parameters, body, text.status, unpacking, arguments, types);
}

}  // namespace

// The memo has the first cache line.
Frame::Frame(const Surroundings& surroundings)
    : KernelFrame(surroundings), scratch_bytes_(target.cache_line_bytes) {
  builder.abilities = {target.has("avx2") ? target.lanes(DType::F32) : 0, target.has("avx512f")};
}

Pointer Frame::memo() { return {&builder, Builder::scratch(), DType::I64, 0}; }

void Frame::unless_prepared(const Size& key, const Builder::Block& prepare) {
  const Val mark = builder.index(key + 1);
  builder.when({{}, compare("ne", load(memo()), mark)}, [&] {
    prepare();
    store(mark, memo());
  });
}

Pointer Frame::scratch(DType dtype, const Size& count) {
  const Pointer start{&builder, Builder::scratch(), dtype,
                      floor_div(scratch_bytes_, byte_width(dtype))};
  const int spare_lanes = target.vector_bytes / 4;
  scratch_bytes_ += round_up((count + spare_lanes) * byte_width(dtype), target.cache_line_bytes);
  return settle(start);
}

Condition Frame::is_first_call() {
  if (!is_first_call_) {
    is_first_call_ = {{}, compare("eq", load(memo()), builder.index(0))};
    store(builder.index(1), memo());
  }
  return *is_first_call_;
}

Size Frame::blocks_of(Grid grid) {
  if (!grid_) grid_ = std::move(grid);  // A short form cuts its rows as the usual one does.
  return builder.symbol_for({&builder, "%blocks", DType::I64});
}

Range Frame::rows_of_tasks(const Size& first, const Size& end, const cpu::TaskSize& task,
                           const Size& rows) {
  if (ceil_div(rows, task.rows) == 1) return {0, rows};
  const Size first_row = builder.let(first * task.rows);
  return {first_row, builder.let(min(end * task.rows, rows)) - first_row};
}

KernelCode Frame::finish(const Size& tasks) {
  const Builder::Text text = builder.finish();
  KernelCode code =
      take_code(with_kernel_abi(text, builder.size_arguments().size(), grid_.has_value()), tasks);
  code.scratch_bytes = scratch_bytes_;
  code.grid = grid_;
  return code;
}

}  // namespace gw::codegen
