/* Stands in for CUDA's driver and for HIP's. It runs no kernel, but logs each call to $MOCK_LOG,
 * ends the process on a misuse, and has the call named in $MOCK_FAILURE ("launch 700") give that
 * status. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MostBlocks = 64, CallersDevice = 3 };

static struct {
  char* start;
  size_t bytes;
} blocks[MostBlocks];
static int context;
static _Thread_local int pushed_contexts;
static _Thread_local int current_device = CallersDevice;

static void require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "the driver is misused: %s\n", what);
  abort();
}

static int note(const char* call, size_t number) {
  FILE* log = fopen(getenv("MOCK_LOG"), "a");
  require(log != NULL, "there is no log");
  fprintf(log, "%s %zu\n", call, number);
  fclose(log);
  const char* failure = getenv("MOCK_FAILURE");
  const size_t length = strlen(call);
  return failure && strncmp(failure, call, length) == 0 ? (int)strtol(failure + length, NULL, 10)
                                                        : 0;
}

static int note_on_device(const char* call, size_t number) {
  require(pushed_contexts == 1 || current_device == 0, "the device isn't current");
  return note(call, number);
}

static void require_allocated(const char* start, size_t bytes) {
  int found = 0;
  for (int i = 0; i < MostBlocks; ++i)
    found |= start >= blocks[i].start && start + bytes <= blocks[i].start + blocks[i].bytes;
  require(found, "memory is used that isn't allocated");
}

__attribute__((destructor)) static void require_restored(void) {
  require(pushed_contexts == 0 && current_device == CallersDevice, "the caller lost its device");
}

/* NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter): the vendors' own. */
#define BOTH(cuda, hip, ...)                          \
  int hip(__VA_ARGS__) __attribute__((alias(#cuda))); \
  int cuda(__VA_ARGS__)

BOTH(cuInit, hipInit, unsigned flags) { return note("start", flags); }

BOTH(cuDeviceGetCount, hipGetDeviceCount, int* count) {
  *count = 1;
  return note("count", 0);
}

BOTH(cuMemAlloc_v2, hipMalloc, void** block, size_t bytes) {
  const int status = note_on_device("allocate", bytes);
  require(bytes > 0, "an empty block");
  for (int i = 0; status == 0 && i < MostBlocks; ++i) {
    if (blocks[i].start) continue;
    *block = blocks[i].start = calloc(bytes, 1);
    blocks[i].bytes = bytes;
    break;
  }
  return status;
}

BOTH(cuMemFree_v2, hipFree, void* block) {
  require_allocated(block, 1);
  for (int i = 0; i < MostBlocks; ++i) {
    if (blocks[i].start == block) memset(&blocks[i], 0, sizeof(blocks[i]));
  }
  free(block);
  return note_on_device("free", 0);
}

BOTH(cuModuleLoadData, hipModuleLoadData, void** module, const void* image) {
  require(pushed_contexts ? strstr(image, ".target sm_") != NULL : memcmp(image, "\177ELF", 4) == 0,
          "the image isn't this vendor's");
  *module = &context;
  return note_on_device("load", 0);
}

BOTH(cuModuleUnload, hipModuleUnload, void* module) {
  require(module == &context, "an unknown module");
  return note_on_device("unload", 0);
}

BOTH(cuModuleGetFunction, hipModuleGetFunction, void** function, void* module, const char* name) {
  *function = module;
  return note_on_device("function", strlen(name));
}

BOTH(cuStreamCreate, hipStreamCreateWithFlags, void** stream, unsigned flags) {
  *stream = blocks;
  return note_on_device("stream", flags);
}

BOTH(cuStreamDestroy_v2, hipStreamDestroy, void* stream) {
  return note_on_device("end_stream", stream != blocks);
}

BOTH(cuStreamSynchronize, hipStreamSynchronize, void* stream) {
  return note_on_device("wait", stream != blocks);
}

BOTH(cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync, void* to, const void* from, size_t bytes,
     void* stream) {
  require(stream == blocks, "an unknown stream");
  require_allocated(to, bytes);
  memcpy(to, from, bytes);
  return note_on_device("upload", bytes);
}

BOTH(cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, void* to, void* from, size_t bytes, void* stream) {
  require(stream == blocks, "an unknown stream");
  require_allocated(from, bytes);
  memcpy(to, from, bytes);
  return note_on_device("download", bytes);
}

BOTH(cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync, void* to, void* from, size_t bytes, void* stream) {
  require(stream == blocks, "an unknown stream");
  require_allocated(from, bytes);
  require_allocated(to, bytes);
  memcpy(to, from, bytes);
  return note_on_device("copy", bytes);
}

BOTH(cuLaunchKernel, hipModuleLaunchKernel, void* function, unsigned groups_x, unsigned groups_y,
     unsigned groups_z, unsigned threads_x, unsigned threads_y, unsigned threads_z,
     unsigned shared_bytes, void* stream, void** arguments, void** extra) {
  require(function == &context && stream == blocks && !extra && shared_bytes == 0,
          "a stray argument");
  require(groups_x > 0 && groups_y * groups_z * threads_y * threads_z == 1, "a bad grid");
  require_allocated(*(char**)arguments[0] + *(int64_t*)arguments[1], 1);
  return note_on_device("launch", threads_x);
}

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return 0;
}

int cuDevicePrimaryCtxRetain(void** retained, int device) {
  *retained = &context;
  return note("retain", (size_t)device);
}

int cuCtxPushCurrent_v2(void* pushed) {
  pushed_contexts += pushed == &context;
  return 0;
}

int cuCtxPopCurrent_v2(void** popped) {
  --pushed_contexts;
  *popped = &context;
  return 0;
}

int hipGetDevice(int* device) {
  *device = current_device;
  return 0;
}

int hipSetDevice(int device) {
  current_device = device;
  return 0;
}

const char* hipGetErrorString(int status) { return status == 0 ? "none" : "made up"; }

int cuGetErrorString(int status, const char** text) {
  *text = hipGetErrorString(status);
  return 0;
}
/* NOLINTEND(readability-identifier-naming, readability-non-const-parameter) */
