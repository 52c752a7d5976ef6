// Finds the positions of each row's first elements in sorted order, without sorting the others.
#pragma once

#include <cstddef>
#include <cstdint>
#include <tuple>
#include <vector>

#include "base/dtype.h"
#include "runtime/host_threads.h"
#include "runtime/routines/ranking.h"
#include "runtime/task_board.h"

namespace gw {

struct SortJob {
  DType dtype;
  const std::byte* elements;  // [rows, length]
  int64_t rows;
  int64_t length;
  bool descending;
  int64_t count;       // At most the length.
  int64_t* positions;  // [rows, count]
};

// Its memory lasts from run to run.
class Sorter {
 public:
  // Ties keep their order, and NaN is largest.
  void run(const SortJob& job, const HostThreads& threads = {});

  // What one thread needs for rows of one type.
  template <typename Element>
  struct alignas(false_sharing_bytes) Workspace {
    Ranking<KeyFor<Element>> ranking;
    std::vector<Element> leaders;
    std::vector<Element> converted;
  };

 private:
  // Sorts rows of `Element`, which `read(row, spare)` gives.
  template <typename Element, typename Read>
  void sort_as(const SortJob& job, const HostThreads& threads, const Read& read);
  template <typename Stored, typename Element>
  void sort_stored(const SortJob& job, const HostThreads& threads);

  template <typename... Elements>
  using ForEachThread = std::tuple<std::vector<Workspace<Elements>>...>;
  ForEachThread<float, double, int32_t, int64_t> workspaces_;
};

}  // namespace gw
