/* Runs a .weld file whose inputs and outputs are all float32, through the runtime library alone.
 *
 *     run_weld MODEL.weld [SIZE]
 *
 * Each dynamic size is SIZE (1), and each input holds 0, 1/8, 2/8 and so on, starting over at 1. */
#include <graphweld/runtime.h>
#include <stdio.h>
#include <stdlib.h>

static void require(int condition, const char* otherwise) {
  if (condition) return;
  fprintf(stderr, "error: %s\n", otherwise);
  exit(2);
}

static void check(gw_status status) { require(status == GW_OK, gw_last_error()); }

static void* allocate(size_t count, size_t bytes_each) {
  void* memory = calloc(count + 1, bytes_each); /* For no elements, calloc may return NULL. */
  require(memory != NULL, "there is not enough memory");
  return memory;
}

static size_t element_count(const int64_t* sizes, size_t rank) {
  size_t count = 1;
  for (size_t axis = 0; axis < rank; ++axis) count *= (size_t)sizes[axis];
  return count;
}

/* Returns the elements, which must outlive the run. */
static float* fill_input(gw_context* context, const gw_port* port, int64_t dynamic_size) {
  int64_t* sizes = allocate(port->rank, sizeof(int64_t));
  for (size_t axis = 0; axis < port->rank; ++axis) {
    sizes[axis] = port->sizes[axis] < 0 ? dynamic_size : port->sizes[axis];
  }
  const size_t count = element_count(sizes, port->rank);
  float* elements = allocate(count, sizeof(float));
  for (size_t i = 0; i < count; ++i) elements[i] = (float)(i % 8) / 8;

  const gw_tensor tensor = {GW_FLOAT32, port->rank, sizes, elements};
  check(gw_context_set_input(context, port->name, &tensor));
  free(sizes);
  return elements;
}

static void print_output(const gw_context* context, const gw_port* port) {
  gw_tensor tensor;
  check(gw_context_output(context, port->name, &tensor));
  require(tensor.type == GW_FLOAT32, "an output isn't float32");
  const float* elements = tensor.data;
  printf("%s:", port->name);
  for (size_t i = 0; i < element_count(tensor.sizes, tensor.rank); ++i) printf(" %g", elements[i]);
  printf("\n");
}

int main(int count, char** words) {
  require(count == 2 || count == 3, "usage: run_weld MODEL.weld [SIZE]");
  const int64_t dynamic_size = count == 3 ? strtol(words[2], NULL, 10) : 1;
  require(dynamic_size > 0, "SIZE must be a positive number");

  gw_program* program = NULL;
  gw_context* context = NULL;
  check(gw_program_load(words[1], NULL, &program));
  check(gw_context_create(program, &context));

  gw_port port;
  const size_t input_count = gw_program_input_count(program);
  float** inputs = allocate(input_count, sizeof(float*));
  for (size_t index = 0; index < input_count; ++index) {
    check(gw_program_input(program, index, &port));
    inputs[index] = fill_input(context, &port, dynamic_size);
  }
  check(gw_context_run(context));
  for (size_t index = 0; index < gw_program_output_count(program); ++index) {
    check(gw_program_output(program, index, &port));
    print_output(context, &port);
  }

  for (size_t index = 0; index < input_count; ++index) free(inputs[index]);
  free(inputs);
  gw_context_destroy(context);
  gw_program_destroy(program);
  return 0;
}
