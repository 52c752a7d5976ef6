/* The C API for loading and running compiled models. Link with -lgraphweld_runtime.
 *
 * A program may be shared between threads. Each thread that runs it needs a context of its own. */
#ifndef GRAPHWELD_RUNTIME_H
#define GRAPHWELD_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum gw_status {
  GW_OK = 0,
  GW_CANCELLED = 1,
  GW_BAD_INPUT = 2, /* A bad argument, file or tensor, or too little memory. */
  GW_INTERNAL_ERROR = 3
} gw_status;

/* Element types have ONNX's numbers. */
typedef int32_t gw_element_type;
enum {
  GW_FLOAT32 = 1,
  GW_UINT8 = 2,
  GW_INT8 = 3,
  GW_UINT16 = 4,
  GW_INT16 = 5,
  GW_INT32 = 6,
  GW_INT64 = 7,
  GW_BOOL = 9,
  GW_FLOAT16 = 10,
  GW_FLOAT64 = 11,
  GW_UINT32 = 12,
  GW_UINT64 = 13,
  GW_BFLOAT16 = 16,
  GW_FLOAT8E4M3FN = 17,
  GW_FLOAT8E4M3FNUZ = 18,
  GW_FLOAT8E5M2 = 19,
  GW_FLOAT8E5M2FNUZ = 20,
  GW_UINT4 = 21, /* Each 4-bit element takes the low half of a byte. */
  GW_INT4 = 22,
  GW_UINT2 = 25, /* And each 2-bit element its lowest two bits. */
  GW_INT2 = 26
};

typedef struct gw_load_options gw_load_options;
typedef struct gw_program gw_program;
typedef struct gw_context gw_context;
typedef struct gw_device_memory gw_device_memory;

/* An input or output as the model declares it. The pointers last as long as the program. */
typedef struct gw_port {
  const char* name;
  gw_element_type type;
  size_t rank;
  const int64_t* sizes;          /* -1 where a size is dynamic. */
  const char* const* size_names; /* The name or formula of a dynamic size, and otherwise NULL. */
} gw_port;

/* A dense row-major array. */
typedef struct gw_tensor {
  gw_element_type type;
  size_t rank;
  const int64_t* sizes;
  const void* data;
} gw_tensor;

/* The message of this thread's last failed call. It lasts until the thread's next failure. */
const char* gw_last_error(void);
/* For a library built on this one, as the compiler's is: sets that message and returns `status`. */
gw_status gw_report_error(gw_status status, const char* message);

gw_status gw_load_options_create(gw_load_options** options);
/* The most threads that one run uses. The default, 0, means the cores that the process may use. */
gw_status gw_load_options_set_threads(gw_load_options* options, int threads);
/* 0 skips the weights' checksum, which saves reading them while loading. */
gw_status gw_load_options_set_check_weights(gw_load_options* options, int check);
/* 0 also loads code for another CPU or an absent GPU, to describe or save it. Creating a context
 * then fails. */
gw_status gw_load_options_set_check_cpu(gw_load_options* options, int check);
/* Picks a GPU, counting from 0. The default is the first that can run the code. */
gw_status gw_load_options_set_device(gw_load_options* options, int number);
void gw_load_options_destroy(gw_load_options* options);

/* A .weld file holds native code: trust it as you would a shared library. `options` may be NULL. */
gw_status gw_program_load(const char* path, const gw_load_options* options, gw_program** program);
/* Copies the bytes. */
gw_status gw_program_load_memory(const void* data, size_t bytes, const gw_load_options* options,
                                 gw_program** program);
/* Uses the bytes where they are. They must be aligned to 64 and stay unchanged until
 * `release(owner)` is called: once, when nothing uses them any more or loading has failed.
 * `release` may be NULL. */
gw_status gw_program_load_in_place(const void* data, size_t bytes, void (*release)(void* owner),
                                   void* owner, const gw_load_options* options,
                                   gw_program** program);
gw_status gw_program_save(const gw_program* program, const char* path);
/* The program's contexts stay usable. */
void gw_program_destroy(gw_program* program);

size_t gw_program_input_count(const gw_program* program);
size_t gw_program_output_count(const gw_program* program);
size_t gw_program_metadata_count(const gw_program* program);
size_t gw_program_state_count(const gw_program* program);
gw_status gw_program_input(const gw_program* program, size_t index, gw_port* port);
gw_status gw_program_output(const gw_program* program, size_t index, gw_port* port);
/* A state goes by the name of the model's input that it feeds. */
gw_status gw_program_state(const gw_program* program, size_t index, gw_port* port);
gw_status gw_program_metadata(const gw_program* program, size_t index, const char** key,
                              const char** value);

gw_status gw_context_create(const gw_program* program, gw_context** context);
void gw_context_destroy(gw_context* context);

/* The elements aren't copied: they must stay valid for each run until the input is set again. */
gw_status gw_context_set_input(gw_context* context, const char* name, const gw_tensor* tensor);
/* Has later runs write an output into `data`, which must not overlap an input or another output.
 * NULL hands the output back to the context. */
gw_status gw_context_set_output(gw_context* context, const char* name, void* data, size_t bytes);
/* Decides what random operators draw, together with the number of runs since this call. Without it,
 * a node uses its own seed, or else a fresh one. */
gw_status gw_context_set_random_seed(gw_context* context, uint64_t seed);
gw_status gw_context_run(gw_context* context);
/* A result of the last run. Its sizes, and its elements unless the caller bound them, belong to the
 * context until its next run. */
gw_status gw_context_output(const gw_context* context, const char* name, gw_tensor* tensor);
/* Makes a run that is in progress return GW_CANCELLED. Any thread may call this. */
void gw_context_cancel(gw_context* context);

/* A context holds its program's state, which each run that succeeds updates. A call that fails
 * leaves the state as it was. */

/* The length of the axis along which the state grows, or 0 if there is none. */
gw_status gw_context_length(gw_context* context, int64_t* length);
/* Forgets the rows from `length` on. It fails if some state is overwritten by each run. */
gw_status gw_context_rewind(gw_context* context, int64_t length);
/* Row i of the batch becomes what row rows[i] was. The batch then has `count` rows. */
gw_status gw_context_reorder(gw_context* context, const int64_t* rows, size_t count);
gw_status gw_context_reset(gw_context* context);
/* A new context with a copy of the state, and with no inputs or outputs set. */
gw_status gw_context_copy(gw_context* context, gw_context** copy);
/* A dense copy, in the model's own type. It belongs to the context until that state is got again.
 */
gw_status gw_context_get_state(gw_context* context, const char* name, gw_tensor* tensor);
/* Copies the elements. */
gw_status gw_context_set_state(gw_context* context, const char* name, const gw_tensor* tensor);

/* The rest is for programs that run on a GPU. An address on it is a pointer of CUDA's or HIP's, or
 * a cl_mem of the program's own OpenCL context. A run has ended on the device when it returns.
 *
 * A context's own stream waits for no other, not even the default one. So before a run, wait for
 * your work on its inputs and outputs, or give your stream to gw_context_set_device_stream. */

/* NULL for a program that has no GPU. It lasts as long as the process. */
const char* gw_program_device_name(const gw_program* program);

/* Memory on the program's GPU, for callers that have no other library for it. */
gw_status gw_device_memory_create(const gw_program* program, size_t bytes,
                                  gw_device_memory** memory);
void* gw_device_memory_address(const gw_device_memory* memory);
gw_status gw_device_memory_write(gw_device_memory* memory, size_t offset, const void* data,
                                 size_t bytes);
gw_status gw_device_memory_read(const gw_device_memory* memory, size_t offset, void* data,
                                size_t bytes);
void gw_device_memory_destroy(gw_device_memory* memory);

/* As gw_context_set_input and gw_context_set_output, for addresses on the GPU. One that isn't a
 * multiple of 16 costs a copy. */
gw_status gw_context_set_device_input(gw_context* context, const char* name,
                                      const gw_tensor* tensor);
gw_status gw_context_set_device_output(gw_context* context, const char* name, void* data,
                                       size_t bytes);
/* Other than 0, the context's own outputs stay on the GPU, where gw_context_output points. */
gw_status gw_context_keep_outputs_on_device(gw_context* context, int keep);
/* Queues later runs in the caller's CUstream, hipStream_t or cl_command_queue, behind the work that
 * makes their inputs. NULL is the default stream of CUDA or HIP. */
gw_status gw_context_set_device_stream(gw_context* context, void* stream);

/* What tuning found of one schedule of a kernel. The pointers last as long as the program. */
typedef struct gw_trial {
  const char* kernel; /* The name of the first of its launches. */
  int launches;
  const char* schedule;
  double seconds;      /* Of one launch, or 0 if it was never timed. */
  const char* refusal; /* Why it can't be used, and otherwise NULL. */
  int is_kept;
} gw_trial;

/* Times the candidates that the program was compiled with for about so long, on the context's
 * inputs and state, and makes a program of the fastest. The state stays as it was. */
gw_status gw_context_tune(gw_context* context, double seconds, gw_program** tuned);
/* Of a program that gw_context_tune made. Each kernel's first is its untuned schedule. */
size_t gw_program_trial_count(const gw_program* program);
gw_status gw_program_trial(const gw_program* program, size_t index, gw_trial* trial);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
