/* Usage: run_dense MODEL.weld BATCH...
 * For each batch size, feeds x[i] = i / 8 to one context, and prints y on a line. */
#include <graphweld/runtime.h>
#include <stdio.h>
#include <stdlib.h>

static void check(gw_status status) {
  if (status == GW_OK) return;
  fprintf(stderr, "%s\n", gw_last_error());
  exit(status);
}

int main(int count, char** words) {
  gw_program* program = NULL;
  gw_context* context = NULL;
  check(gw_program_load(words[1], NULL, &program));
  check(gw_context_create(program, &context));
  for (int word = 2; word < count; ++word) {
    const int64_t sizes[2] = {strtol(words[word], NULL, 10), 4};
    float* elements = calloc(sizes[0] * sizes[1], sizeof(float));
    for (int64_t i = 0; i < sizes[0] * sizes[1]; ++i) elements[i] = (float)i / 8;
    const gw_tensor x = {GW_FLOAT32, 2, sizes, elements};
    check(gw_context_set_input(context, "x", &x));
    check(gw_context_run(context));

    gw_tensor y;
    check(gw_context_output(context, "y", &y));
    for (int64_t i = 0; i < y.sizes[0] * y.sizes[1]; ++i) {
      printf("%.9g ", ((const float*)y.data)[i]);
    }
    printf("\n");
    free(elements);
  }
  gw_context_destroy(context);
  gw_program_destroy(program);
  return 0;
}
