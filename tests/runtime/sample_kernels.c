/* Kernels in the runtime's ABI, for the package in sample_package.h. A task is one element. */
#include <stdint.h>

/* buffers: table, indices, result. sizes: the table's length. */
int32_t look_up(void* const* buffers, const int64_t* sizes, int64_t begin, int64_t end,
                void* scratch) {
  (void)scratch;
  const float* table = buffers[0];
  const int64_t* indices = buffers[1];
  float* result = buffers[2];
  for (int64_t i = begin; i < end; ++i) {
    if (indices[i] < 0 || indices[i] >= sizes[0]) return 1;
    result[i] = table[indices[i]];
  }
  return 0;
}

/* buffers: lhs, rhs, result. Going through scratch shows if two threads share theirs. */
int32_t add(void* const* buffers, const int64_t* sizes, int64_t begin, int64_t end, void* scratch) {
  (void)sizes;
  const float* lhs = buffers[0];
  const float* rhs = buffers[1];
  float* result = buffers[2];
  volatile float* sum = scratch;
  for (int64_t i = begin; i < end; ++i) {
    *sum = lhs[i];
    *sum += rhs[i];
    result[i] = *sum;
  }
  return 0;
}
