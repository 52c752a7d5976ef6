// Which axes of a matmul's operands and result are its batch, its rows and its columns.
#pragma once

#include <numeric>
#include <vector>

#include "graph/graph.h"

namespace gw {

inline Axes axis_range(int first, int last) {
  Axes axes(last - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

// (batch, rows, columns) for a tensor with `batch_rank` batch axes and the columns last.
inline std::vector<Axes> matrix_roles(int rank, int batch_rank) {
  return {axis_range(0, batch_rank), axis_range(batch_rank, rank - 1), {rank - 1}};
}

inline int batch_rank_of(Value matmul) { return matmul.operand(1).rank() - 2; }

inline Size batch_of(Value matmul) {
  return product(std::span(matmul.shape()).first(batch_rank_of(matmul)));
}

inline Size rows_of(Value matmul) {
  const int batch_rank = batch_rank_of(matmul);
  return product(std::span(matmul.shape()).subspan(batch_rank, matmul.rank() - 1 - batch_rank));
}

}  // namespace gw
