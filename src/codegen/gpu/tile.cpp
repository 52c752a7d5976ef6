#include "codegen/gpu/tile.h"

#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"
#include "codegen/maths/narrow_floats.h"

namespace gw::codegen::gpu {
namespace {

constexpr int step_words = 16;
// A stage is [line][word]. With this pitch, the lines that a warp reads are in different banks.
constexpr int pitch = step_words + 4;
constexpr int most_sums = 32;  // For each thread.
constexpr int most_warps_down = 4;
// A longer sum of floats is taken in blocks.
constexpr int64_t longest_plain_sum = 4096;
constexpr int64_t block_depth = 512;

void for_each_variable(std::span<const Tile::Sums> first, std::span<const Tile::Sums> second,
                       const std::function<void(const Variable&, const Variable&)>& visit) {
  for (size_t matrix = 0; matrix < first.size(); ++matrix) {
    for (size_t fragment = 0; fragment < first[matrix].size(); ++fragment) {
      for (size_t i = 0; i < 4; ++i) visit(first[matrix][fragment][i], second[matrix][fragment][i]);
    }
  }
}

}  // namespace

int choose_tile_rows(const Gpu& gpu, const Size& rows, const Size& tiles_across, size_t matrices) {
  const auto is_too_tall = [&](int height) {
    if (matrices * height * gpu.tile_columns > size_t{most_sums} * gpu.threads) return true;
    if (!rows.is_constant()) return height > gpu.tile_rows / 2;
    return rows.constant() <= height / 2 ||
           provably_at_most(ceil_div(rows, height) * tiles_across, gpu.enough_workgroups / 2);
  };
  int height = gpu.tile_rows;
  while (height > fragment_rows && is_too_tall(height)) height /= 2;
  return height;
}

Tile::Tile(Workgroup& group, const TileShape& shape, int64_t spare_bytes)
    : group_(group), builder_(group.builder), shape_(shape) {
  const Gpu& gpu = group.gpu;
  const int warps_down = std::min(shape.rows / fragment_rows, most_warps_down);
  const int warps_across = gpu.threads / warp_threads / warps_down;
  down_ = shape.rows / warps_down / fragment_rows;
  across_ = gpu.tile_columns / warps_across / fragment_columns;
  const std::vector<Size> place = digits_of(builder_, group.thread, {0, warps_across, 8, 4});
  first_row_ = place[0] * down_ * fragment_rows;
  first_column_ = place[1] * across_ * fragment_columns;
  quad_ = place[2];
  member_ = place[3];

  const int64_t lines = (gpu.shared_bytes - spare_bytes) / pitch / byte_width(word_type());
  left_stage_ = group.shared(word_type(), int64_t{shape.rows} * pitch);
  right_stages_.resize(
      std::clamp<size_t>((lines - shape.rows) / gpu.tile_columns, 1, shape.matrices));
  for (Shared& stage : right_stages_)
    stage = group.shared(word_type(), int64_t{gpu.tile_columns} * pitch);
}

std::vector<Tile::Sums> Tile::zeros(size_t matrices) {
  std::vector<Sums> sums(matrices, Sums(static_cast<size_t>(down_) * across_));
  for (Sums& matrix : sums) {
    for (SumFragment& fragment : matrix) {
      for (Variable& sum : fragment)
        sum = builder_.variable(codegen::zeros(builder_, shape_.dtype, 1));
    }
  }
  return sums;
}

Tile::Transfer Tile::plan_transfer(const Operand& operand, const Shared& stage) {
  const int threads = group_.gpu.threads;
  const int count = operand.lines.count * step_words / threads;
  const std::vector<Size> place = digits_of(
      builder_, group_.thread, {0, operand.runs_along_depth ? step_words : operand.lines.count});
  Transfer transfer{&operand, stage};
  for (int i = 0; i < count; ++i) {
    if (operand.runs_along_depth) {
      transfer.places.emplace_back(place[0] + i * (threads / step_words), place[1]);
    } else {
      transfer.places.emplace_back(place[1], place[0] * count + i);
    }
    transfer.words.push_back(builder_.variable(codegen::zeros(builder_, word_type(), 1)));
  }
  return transfer;
}

// Past an edge this reads the last element again, so that no branch stands between the loads.
void Tile::fetch(const Transfer& transfer, const Size& first, const Size& depth) {
  const Lines& lines = transfer.operand->lines;
  const bool has_whole_steps = builder_.is_multiple(depth, step_words * unit());
  const auto element = [&](const Size& line, const Size& position) {
    Val value = cast(
        transfer.operand->at(lines.clamp(builder_, line),
                             builder_.let(has_whole_steps ? position : min(position, depth - 1))),
        shape_.dtype);
    if (has_whole_steps) return value;
    return select(compare("slt", builder_.index(position), builder_.index(depth)), value,
                  codegen::zeros(builder_, shape_.dtype, 1));
  };
  for (size_t i = 0; i < transfer.words.size(); ++i) {
    const Size line = lines.first + transfer.places[i].first;
    const Size position = first + transfer.places[i].second * unit();
    if (!shape_.half) {
      transfer.words[i].set(element(line, position));
      continue;
    }
    const Val low = cast(narrow(element(line, position), *shape_.half), DType::U32);
    const Val high = cast(narrow(element(line, position + 1), *shape_.half), DType::U32);
    transfer.words[i].set(
        apply(Fn::Or, {low, elementwise("arith.shli", {high, builder_.integer(DType::U32, 16)})}));
  }
}

void Tile::multiply(const Operand& left, std::span<const Operand> rights, const Size& depth,
                    std::span<const Sums> sums) {
  for (size_t first = 0; first < rights.size(); first += right_stages_.size()) {
    const size_t count = std::min(right_stages_.size(), rights.size() - first);
    multiply_staged(left, rights.subspan(first, count), depth, sums.subspan(first, count));
  }
}

// The next step's loads are under way while this one's products are taken.
void Tile::multiply_staged(const Operand& left, std::span<const Operand> rights, const Size& depth,
                           std::span<const Sums> sums) {
  std::vector<Transfer> transfers{plan_transfer(left, left_stage_)};
  for (size_t i = 0; i < rights.size(); ++i)
    transfers.push_back(plan_transfer(rights[i], right_stages_[i]));
  const auto fetch_step = [&](const Size& first) {
    builder_.when(builder_.less(first, depth), [&] {
      for (const Transfer& transfer : transfers) fetch(transfer, first, depth);
    });
  };
  const bool is_blocked = shape_.dtype == DType::F32 && !provably_at_most(depth, longest_plain_sum);
  const std::vector<Sums> parts =
      is_blocked ? zeros(sums.size()) : std::vector(sums.begin(), sums.end());
  const auto close_block = [&] {
    for_each_variable(sums, parts, [&](const Variable& total, const Variable& part) {
      total.set(total.get() + part.get());
      part.set(builder_.real(DType::F32, 0));
    });
  };

  const int step = step_words * unit();
  fetch_step(0);
  builder_.loop(0, depth, step, [&](const Size& first) {
    group_.publish([&] {
      for (const auto& [operand, stage, places, words] : transfers) {
        for (size_t i = 0; i < words.size(); ++i)
          stage.set(places[i].first * pitch + places[i].second, words[i].get());
      }
    });
    fetch_step(first + step);
    if (is_blocked) builder_.when(builder_.equal(floor_mod(first, block_depth), 0), close_block);
    if (!shape_.half) return step_by_elements(parts);
    for (size_t i = 0; i < parts.size(); ++i) step_by_fragments(right_stages_[i], parts[i]);
  });
  if (is_blocked) close_block();
}

void Tile::step_by_fragments(const Shared& right, const Sums& sums) {
  builder_.loop(0, step_words, fragment_words, [&](const Size& word) {
    std::vector<LeftFragment> lefts;
    for (int i = 0; i < down_; ++i) {
      const Size upper = (first_row_ + i * fragment_rows + quad_) * pitch + word + member_;
      const Size lower = upper + 8 * pitch;
      lefts.push_back({left_stage_.get(upper), left_stage_.get(lower), left_stage_.get(upper + 4),
                       left_stage_.get(lower + 4)});
    }
    std::vector<RightFragment> rights;
    for (int i = 0; i < across_; ++i) {
      const Size first = (first_column_ + i * fragment_columns + quad_) * pitch + word + member_;
      rights.push_back({right.get(first), right.get(first + 4)});
    }
    multiply_fragments(group_, *shape_.half, lefts, rights, sums);
  });
}

// Four neighbouring words become one wide load.
void Tile::step_by_elements(std::span<const Sums> sums) {
  constexpr int run = 4;
  using Run = std::array<Val, run>;
  builder_.loop(0, step_words, run, [&](const Size& word) {
    const auto read = [&](const Shared& stage, const Size& line) {
      Run words;
      for (int i = 0; i < run; ++i) words[i] = stage.get(line * pitch + word + i);
      return words;
    };
    std::vector<Run> rows(2 * static_cast<size_t>(down_));
    for (int r = 0; r < 2 * down_; ++r) rows[r] = read(left_stage_, first_row_ + r * 8 + quad_);
    for (size_t matrix = 0; matrix < sums.size(); ++matrix) {
      for (int c = 0; c < 2 * across_; ++c) {
        const Run column = read(right_stages_[matrix],
                                first_column_ + c / 2 * fragment_columns + member_ * 2 + c % 2);
        for (int r = 0; r < 2 * down_; ++r) {
          const Variable& sum = sums[matrix][r / 2 * across_ + c / 2][r % 2 * 2 + c % 2];
          Val total = sum.get();
          for (int i = 0; i < run; ++i) total = multiply_add(rows[r][i], column[i], total);
          sum.set(total);
        }
      }
    }
  });
}

void Tile::scale_rows(const Sums& sums, const Shared& factors) {
  for (int fragment = 0; fragment < down_ * across_; ++fragment) {
    for (int i = 0; i < 4; ++i) {
      const Size row = first_row_ + fragment / across_ * fragment_rows + i / 2 * 8 + quad_;
      sums[fragment][i].set(sums[fragment][i].get() * factors.get(row));
    }
  }
}

// Registers can't be indexed, so a loop, which keeps the visitor's code short, selects among them.
void Tile::for_each(std::span<const Sums> sums, const Visit& visit) {
  builder_.loop(0, down_ * across_, [&](const Size& fragment) {
    const std::vector<Size> place = digits_of(builder_, fragment, {down_, across_});
    for (int i = 0; i < 4; ++i) {
      std::vector<Val> values;
      for (const Sums& matrix : sums) {
        Val& value = values.emplace_back(matrix[0][i].get());
        for (size_t other = 1; other < matrix.size(); ++other)
          value = select(builder_.equal(fragment, other).value, matrix[other][i].get(), value);
      }
      visit(first_row_ + place[0] * fragment_rows + i / 2 * 8 + quad_,
            first_column_ + place[1] * fragment_columns + member_ * 2 + i % 2, std::move(values));
    }
  });
}

void Tile::for_each_inside(std::span<const Sums> sums, const Lines& rows, const Lines& columns,
                           const Visit& visit) {
  for_each(sums, [&](const Size& tile_row, const Size& tile_column, std::vector<Val> values) {
    const Size row = builder_.let(rows.first + tile_row);
    const Size column = builder_.let(columns.first + tile_column);
    const Condition has_row = rows.exists(builder_, row);
    group_.only_if(builder_.both(has_row, columns.exists(builder_, column)),
                   [&] { visit(row, column, std::move(values)); });
  });
}

}  // namespace gw::codegen::gpu
