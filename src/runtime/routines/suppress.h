// Non-maximum suppression. It scans the scores once, and then works only on those that pass.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "runtime/host_threads.h"
#include "runtime/routines/kept_boxes.h"
#include "runtime/routines/ranking.h"
#include "runtime/task_board.h"

namespace gw {

// The operands of the graph's Suppress, which states the rules.
struct ScoredBoxes {
  const float* corners;  // [batch, length, 4]
  const float* scores;   // [batch, classes, length]
  int64_t batch;
  int64_t classes;
  int64_t length;
  int64_t limit;
  float most_overlap;
  std::optional<float> score_to_beat;
};

// Its memory lasts from run to run.
class Suppressor {
 public:
  // Returns how many boxes it keeps.
  int64_t choose(const ScoredBoxes& boxes, const HostThreads& threads = {});
  // Writes the batch, the class and the position of each box that it last kept.
  void list(int64_t* triples) const;

 private:
  struct alignas(false_sharing_bytes) Workspace {
    Ranking<int32_t> ranking;
    KeptBoxes kept;
  };

  void choose_in_row(const ScoredBoxes& boxes, int64_t row, Workspace& workspace);

  std::vector<Workspace> workspaces_;
  std::vector<std::vector<Position>> chosen_;  // For each batch and class.
  int64_t classes_ = 0;
};

// The routine of older files, whose graphs sort the boxes first. The corners are [rows, length, 4],
// low before high. Marks up to `limit` boxes among each row's first candidates.
void suppress_ranked(const float* corners, std::span<const int64_t> candidates, int64_t length,
                     int64_t limit, float most_overlap, bool* marks);

}  // namespace gw
