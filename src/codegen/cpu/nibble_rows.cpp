#include "codegen/cpu/nibble_rows.h"

#include "codegen/cpu/instructions/product.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

// So deep a part of a micropanel stays in the nearest cache while each tile of rows takes it.
constexpr int64_t shared_depth = 256;
// With this, a block's trailer holds minus the sum of its codes, which any zero point can scale.
constexpr int unit_offset = 1;

}  // namespace

NibbleRows::NibbleRows(Frame& frame, const cpu::NibbleStreaming& streaming,
                       const BlockRows& block_rows)
    : frame_(frame),
      builder_(frame.builder),
      streaming_(streaming),
      scaling_(streaming.scaling),
      tile_{.instruction = streaming.instruction,
            .dtype = DType::F32,
            .lanes = frame.target.lanes(DType::F32),
            .rows = streaming.tile_rows},
      row_tiles_(tile_, block_rows),
      scaled_(frame, tile_, scaling_, cpu::NibbleStreaming::most_rows, unit_offset),
      pitch_(odd_pitch(frame.target, DType::I8, ScaledRows::row_length(tile_, scaling_))),
      floats_(frame.scratch(DType::F32, scaling_.depth)),
      codes_(frame.scratch(DType::I8, cpu::NibbleStreaming::most_rows * pitch_)) {}

void NibbleRows::encode(const Point& matrix, const Range& rows) const {
  const Load* in_place = contiguous_load(matrix.formula());
  builder_.loop(0, rows.count, [&](const Size& row) {
    if (!in_place)
      pack_block(matrix, {rows.first + row, 1}, {0, scaling_.depth}, floats_, 0, tile_.lanes);
    const Pointer from = in_place ? matrix.at(row_coordinate, rows.first + row)
                                        .at(column_coordinate, 0)
                                        .address(*in_place)
                                  : floats_;
    scaled_.write(from, row, codes_ + row * pitch_);
  });
}

void NibbleRows::multiply(const Size& rows, const Weights& weights, const Size& micropanel,
                          int vectors, const Pointer& sums, const Size& sums_pitch) const {
  builder_.loop(0, rows + row_tiles_.spare_rows(), [&](const Size& row) {
    for (int v = 0; v < vectors; ++v)
      store(builder_.real(DType::F32, 0), sums + (row * sums_pitch + v * tile_.lanes),
            {tile_.lanes});
  });
  const auto add_tile = [&](const Range& blocks, const Range& tile, int height) {
    std::vector<Pointer> starts(height);
    for (int row = 0; row < height; ++row)
      starts[row] = pin(codes_ + builder_.let(tile.first + min(row, tile.count - 1)) * pitch_);
    const Pointer own_sums = pin(sums + tile.first * sums_pitch);
    builder_.loop(blocks.first, blocks.end(), [&](const Size& block) {
      std::vector<Pointer> own = starts;
      for (Pointer& row : own) row = row + block * ScaledRows::block_pitch(tile_, scaling_);
      add_block({weights, micropanel, vectors, block * scaling_.length}, own, own_sums, sums_pitch);
    });
  };
  for_each_block(builder_, 0, scaling_.blocks, shared_depth / scaling_.length,
                 [&](const Size& first, const Size& count) {
                   row_tiles_.for_each(builder_, rows, [&](const Size&, const Range& tile) {
                     row_tiles_.with_height(builder_, tile.count, [&](int height) {
                       add_tile({first, count}, tile, height);
                     });
                   });
                 });
}

// By row and then by vector. A common zero point is already taken off.
std::vector<Variable> NibbleRows::whole_sums(const Place& place,
                                             std::span<const Pointer> rows) const {
  const auto& instruction = static_cast<const ProductInstruction&>(*tile_.instruction);
  const auto zero = static_cast<int64_t>(place.weights.nibbles_zero().value_or(0));
  std::vector<Variable> sums;
  for (const Pointer& row : rows) {
    const Val start = splat(load(BlockTrailer(row + scaling_.length).start), tile_.lanes) *
                      builder_.integer(DType::I32, zero);
    for (int v = 0; v < place.vectors; ++v) sums.push_back(builder_.variable(start));
  }
  const Size first = builder_.let(floor_div(place.first_row, Weights::octet));
  builder_.loop(0, scaling_.length / Weights::octet, [&](const Size& octet) {
    const Pointer codes =
        settle(place.weights.codes(place.micropanel, (first + octet) * Weights::octet));
    place.weights.prefetch_codes(codes, Weights::octet, streaming_.prefetches);
    for (const int half : {0, 1}) {
      std::vector<Val> columns(place.vectors);
      for (int v = 0; v < place.vectors; ++v) {
        columns[v] = place.weights.nibbles_as_bytes(codes, half, v);
        if (instruction.facts.codes.value().right == DType::I8) columns[v].dtype = DType::I8;
      }
      auto sum = sums.begin();
      for (const Pointer& row : rows) {
        const Val left = instruction.load_left(row + (octet * Weights::octet + half * tile_.unit()),
                                               tile_.lanes);
        for (const Val& column : columns) {
          sum->set(instruction.step(frame_.target, left, column, sum->get()));
          ++sum;
        }
      }
    }
  });
  return sums;
}

void NibbleRows::add_block(const Place& place, std::span<const Pointer> rows, const Pointer& sums,
                           const Size& sums_pitch) const {
  place.weights.prefetch_block(place.micropanel, place.first_row, streaming_.prefetches);
  const std::vector<Variable> whole = whole_sums(place, rows);
  const Weights::Block shared = place.weights.nibbles_block(place.micropanel, place.first_row);
  const Val none = builder_.integer(DType::I32, 0);
  Val outliers = none;
  for (size_t row = 0; row < rows.size(); ++row) {
    const BlockTrailer trailer(rows[row] + scaling_.length);
    const Val scale = load(trailer.scale);
    for (int v = 0; v < place.vectors; ++v) {
      Val part = cast(whole[row * place.vectors + v].get(), DType::F32);
      if (!shared.zeros.empty())
        part = multiply_add(shared.zeros[v], cast(load(trailer.start), DType::F32), part);
      if (!shared.scales.empty()) part = part * shared.scales[v];
      const Pointer total = sums + (row * sums_pitch + v * tile_.lanes);
      store(multiply_add(part, scale, load(total, {tile_.lanes})), total, {tile_.lanes});
    }
    outliers = apply(Fn::Or, {outliers, load(trailer.outlier_count)});
  }
  builder_.when({{}, compare("ne", outliers, none)}, [&] {
    for (size_t row = 0; row < rows.size(); ++row)
      add_outliers(place, rows[row], sums + row * sums_pitch);
  });
}

void NibbleRows::add_outliers(const Place& place, const Pointer& row, const Pointer& sums) const {
  const auto number_at = [&](const Pointer& at) {
    return builder_.symbol_for(cast(load(at), DType::I64));
  };
  const BlockTrailer trailer(row + scaling_.length);
  const Size first = number_at(trailer.first_outlier);
  builder_.loop(first, first + number_at(trailer.outlier_count), [&](const Size& number) {
    const Pointer entry = scaled_.outliers() + 2 * number;
    const Size position = builder_.let(place.first_row + number_at(entry));
    const Val value = load(retyped(entry + 1, DType::F32));
    const Weights::Block shared = place.weights.nibbles_block(place.micropanel, place.first_row);
    const std::optional<double> zero = place.weights.nibbles_zero();
    for (int v = 0; v < place.vectors; ++v) {
      Val weight = place.weights.nibbles_of_row(place.micropanel, position, v) -
                   (zero ? builder_.real(DType::F32, *zero) : shared.zeros[v]);
      if (!shared.scales.empty()) weight = weight * shared.scales[v];
      const Pointer total = sums + v * tile_.lanes;
      store(multiply_add(weight, value, load(total, {tile_.lanes})), total, {tile_.lanes});
    }
  });
}

}  // namespace gw::codegen
