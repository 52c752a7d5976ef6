// Which axes of a matmul's operands and result are its batch, its rows and its columns.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "graph/graph.h"

namespace gw {

// (batch, rows, columns) for a tensor with `batch_rank` batch axes and the columns last.
inline std::vector<Axes> matrix_roles(int rank, int batch_rank) {
  return {axis_range(0, batch_rank), axis_range(batch_rank, rank - 1), {rank - 1}};
}

inline int batch_rank_of(Value matmul) { return matmul.operand(1).rank() - 2; }

inline Size batch_of(Value matmul, int batch_rank) {
  return product(std::span(matmul.shape()).first(batch_rank));
}

inline Size rows_of(Value matmul, int batch_rank) {
  return product(std::span(matmul.shape()).subspan(batch_rank, matmul.rank() - 1 - batch_rank));
}

// The fewest batch axes that give two matmuls the same batch and the same rows. Beside a right
// operand with no batch, leading rows may count as the batch.
inline std::optional<std::pair<int, int>> shared_batch_ranks(Value first, Value second) {
  for (int i = batch_rank_of(first); i <= first.rank() - 2; ++i) {
    for (int j = batch_rank_of(second); j <= second.rank() - 2; ++j) {
      if (batch_of(first, i) == batch_of(second, j) && rows_of(first, i) == rows_of(second, j)) {
        return std::pair(i, j);
      }
    }
  }
  return std::nullopt;
}

}  // namespace gw
