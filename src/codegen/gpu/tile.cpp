#include "codegen/gpu/tile.h"

#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen::gpu {
namespace {

void for_each_variable(std::span<const Sums> first, std::span<const Sums> second,
                       const std::function<void(const Variable&, const Variable&)>& visit) {
  for (size_t matrix = 0; matrix < first.size(); ++matrix) {
    for (size_t fragment = 0; fragment < first[matrix].size(); ++fragment) {
      for (size_t i = 0; i < first[matrix][fragment].size(); ++i)
        visit(first[matrix][fragment][i], second[matrix][fragment][i]);
    }
  }
}

}  // namespace

Tile::Tile(Workgroup& group, const gpu_schedule::Tile& schedule)
    : group_(group),
      builder_(group.builder),
      schedule_(schedule),
      // The scheduler chooses among those of our own table.
      instruction_(static_cast<const ProductInstruction&>(*schedule.instruction)),
      dtype_(schedule.arithmetic.sums),
      fragment_sums_(instruction_.rows * instruction_.columns / instruction_.warp_threads) {
  Shape extents = instruction_.lane_extents();
  extents.insert(extents.begin(), {0, schedule.warps_across});
  const std::vector<Size> place = digits_of(builder_, group.thread, extents);
  const int warp_rows = schedule.rows / schedule.warps_down;
  const int warp_columns = schedule.columns / schedule.warps_across;
  warp_ = {.first_row = place[0] * warp_rows,
           .first_column = place[1] * warp_columns,
           .down = warp_rows / instruction_.rows,
           .across = warp_columns / instruction_.columns,
           .lane = std::vector<Size>(place.begin() + 2, place.end())};

  const auto buffer = [&](int64_t lines) {
    return group.shared(schedule.word_type(), lines * schedule.pitch());
  };
  left_buffer_ = buffer(schedule.rows);
  for (int i = 0; i < schedule.right_buffers; ++i)
    right_buffers_.push_back(buffer(schedule.columns));
}

std::vector<Sums> Tile::zeros(size_t matrices) {
  std::vector<Sums> sums(
      matrices, Sums(static_cast<size_t>(warp_.down) * warp_.across, SumFragment(fragment_sums_)));
  for (Sums& matrix : sums) {
    for (SumFragment& fragment : matrix) {
      for (Variable& sum : fragment) sum = builder_.variable(codegen::zeros(builder_, dtype_, 1));
    }
  }
  return sums;
}

Tile::Transfer Tile::plan_transfer(const Operand& operand, const Shared& buffer) {
  const int threads = group_.threads;
  const int step_words = schedule_.step_words;
  const int count = operand.lines.count * step_words / threads;
  const std::vector<Size> place = digits_of(
      builder_, group_.thread, {0, operand.runs_along_depth ? step_words : operand.lines.count});
  Transfer transfer{&operand, buffer};
  for (int i = 0; i < count; ++i) {
    if (operand.runs_along_depth) {
      transfer.places.emplace_back(place[0] + i * (threads / step_words), place[1]);
    } else {
      transfer.places.emplace_back(place[1], place[0] * count + i);
    }
    transfer.words.push_back(builder_.variable(codegen::zeros(builder_, schedule_.word_type(), 1)));
  }
  return transfer;
}

// Past an edge this reads the last element again, so that no branch stands between the loads.
void Tile::fetch(const Transfer& transfer, const Size& first, const Size& depth) {
  const Lines& lines = transfer.operand->lines;
  const bool has_whole_steps = builder_.is_multiple(depth, schedule_.step());
  const auto element = [&](const Size& line, const Size& position) {
    Val value = cast(
        transfer.operand->at(lines.clamp(builder_, line),
                             builder_.let(has_whole_steps ? position : min(position, depth - 1))),
        dtype_);
    if (has_whole_steps) return value;
    return select(compare("slt", builder_.index(position), builder_.index(depth)), value,
                  codegen::zeros(builder_, dtype_, 1));
  };
  for (size_t i = 0; i < transfer.words.size(); ++i) {
    const Size line = lines.first + transfer.places[i].first;
    const Size position = first + transfer.places[i].second * instruction_.unit;
    transfer.words[i].set(instruction_.pack(
        [&](int offset) { return element(line, position + offset); }, schedule_.arithmetic));
  }
}

void Tile::multiply(const Operand& left, std::span<const Operand> rights, const Size& depth,
                    std::span<const Sums> sums) {
  for (size_t first = 0; first < rights.size(); first += right_buffers_.size()) {
    const size_t count = std::min(right_buffers_.size(), rights.size() - first);
    multiply_buffered(left, rights.subspan(first, count), depth, sums.subspan(first, count));
  }
}

// The next step's loads are under way while this one's products are taken.
void Tile::multiply_buffered(const Operand& left, std::span<const Operand> rights,
                             const Size& depth, std::span<const Sums> sums) {
  std::vector<Transfer> transfers{plan_transfer(left, left_buffer_)};
  for (size_t i = 0; i < rights.size(); ++i)
    transfers.push_back(plan_transfer(rights[i], right_buffers_[i]));
  const auto fetch_step = [&](const Size& first) {
    builder_.when(builder_.less(first, depth), [&] {
      for (const Transfer& transfer : transfers) fetch(transfer, first, depth);
    });
  };
  const bool is_blocked =
      dtype_ == DType::F32 && !provably_at_most(depth, schedule_.longest_plain_sum);
  const std::vector<Sums> parts =
      is_blocked ? zeros(sums.size()) : std::vector(sums.begin(), sums.end());
  const auto close_block = [&] {
    for_each_variable(sums, parts, [&](const Variable& total, const Variable& part) {
      total.set(total.get() + part.get());
      part.set(builder_.real(DType::F32, 0));
    });
  };

  const int step = schedule_.step();
  fetch_step(0);
  builder_.loop(0, depth, step, [&](const Size& first) {
    group_.publish([&] {
      for (const auto& [operand, buffer, places, words] : transfers) {
        for (size_t i = 0; i < words.size(); ++i)
          buffer.set(places[i].first * schedule_.pitch() + places[i].second, words[i].get());
      }
    });
    fetch_step(first + step);
    if (is_blocked)
      builder_.when(builder_.equal(floor_mod(first, schedule_.sum_block), 0), close_block);
    instruction_.multiply({group_, schedule_, warp_, left_buffer_, right_buffers_}, parts);
  });
  if (is_blocked) close_block();
}

std::pair<Size, Size> Tile::place_of_sum(const Size& down, const Size& across, int number) const {
  const auto [row, column] = instruction_.place_of_sum(warp_.lane, number);
  return {warp_.first_row + down * instruction_.rows + row,
          warp_.first_column + across * instruction_.columns + column};
}

void Tile::scale_rows(const Sums& sums, const Shared& factors) {
  for (int fragment = 0; fragment < warp_.down * warp_.across; ++fragment) {
    for (int i = 0; i < fragment_sums_; ++i) {
      const Size row = place_of_sum(fragment / warp_.across, 0, i).first;
      sums[fragment][i].set(sums[fragment][i].get() * factors.get(row));
    }
  }
}

// Registers can't be indexed, so a loop, which keeps the visitor's code short, selects among them.
void Tile::for_each(std::span<const Sums> sums, const Visit& visit) {
  builder_.loop(0, warp_.down * warp_.across, [&](const Size& fragment) {
    const std::vector<Size> place = digits_of(builder_, fragment, {warp_.down, warp_.across});
    for (int i = 0; i < fragment_sums_; ++i) {
      std::vector<Val> values;
      for (const Sums& matrix : sums) {
        Val& value = values.emplace_back(matrix[0][i].get());
        for (size_t other = 1; other < matrix.size(); ++other)
          value = select(builder_.equal(fragment, other).value, matrix[other][i].get(), value);
      }
      const auto [row, column] = place_of_sum(place[0], place[1], i);
      visit(row, column, std::move(values));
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
