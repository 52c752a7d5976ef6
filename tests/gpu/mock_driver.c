/* Stands in for CUDA's driver and for HIP's. It runs no kernel, but logs each call to $MOCK_LOG,
 * ends the process on a misuse, and has the call named in $MOCK_FAILURE ("launch 700") give that
 * status. $MOCK_DEVICES lists its devices' architectures ("sm_75 sm_90"). The kernel named in
 * $MOCK_UNLOADABLE fails to load, and after a launch of $MOCK_FAULTY every call fails. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MostBlocks = 256, MostNodes = 1024, CallersDevice = 7, DefaultSharedBytes = 48 << 10 };

struct Kernel {
  unsigned most_shared_bytes;
  int is_faulty;
};
struct Node {
  struct Kernel* kernel;
  unsigned groups[3];
  unsigned threads[3];
  unsigned shared_bytes;
  void** arguments;
  void** extra;
};
struct HipNode {
  unsigned threads[3];
  void** extra;
  struct Kernel* kernel;
  unsigned groups[3];
  void** arguments;
  unsigned shared_bytes;
};
struct Graph {
  size_t count;
  struct Kernel* kernels[MostNodes];
  char* first_buffers[MostNodes];
};
struct Instance {
  struct Graph* source;
  struct Graph own;
  int is_running_until_wait;
};

static struct {
  char* start;
  size_t bytes;
} blocks[MostBlocks];
static int context;
static int waits = 1;
static int fault;
static pid_t own_process;
static _Thread_local int pushed_contexts;
static _Thread_local int current_device = CallersDevice;

static void require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "the driver is misused: %s\n", what);
  abort();
}

static int note(const char* call, size_t number) {
  require(own_process == getpid(), "it isn't started, or this is a forked child");
  FILE* log = fopen(getenv("MOCK_LOG"), "a");
  require(log != NULL, "there is no log");
  fprintf(log, "%s %zu\n", call, number);
  fclose(log);
  if (fault) return fault;
  const char* failure = getenv("MOCK_FAILURE");
  const size_t length = strlen(call);
  return failure && strncmp(failure, call, length) == 0 ? (int)strtol(failure + length, NULL, 10)
                                                        : 0;
}

static int note_on_device(const char* call, size_t number) {
  require(pushed_contexts > 0 || current_device != CallersDevice, "the device isn't current");
  return note(call, number);
}

static int is_named_in(const char* variable, const char* name) {
  const char* named = getenv(variable);
  return named && strcmp(named, name) == 0;
}

static int is_allocated(const char* start, size_t bytes) {
  int found = 0;
  for (int i = 0; i < MostBlocks; ++i)
    found |= start >= blocks[i].start && start + bytes <= blocks[i].start + blocks[i].bytes;
  return found;
}

static void require_allocated(const char* start, size_t bytes) {
  require(bytes > 0 && is_allocated(start, bytes), "memory is used that isn't allocated");
}

/* Null beyond the last device. */
static const char* architecture(int device) {
  const char* text = getenv("MOCK_DEVICES");
  for (; text && device > 0; --device) text = strchr(text, ' ') ? strchr(text, ' ') + 1 : NULL;
  return text;
}

/* Gives the address of its first buffer. */
static char* check_node(const struct Node* node) {
  require(!node->extra && node->shared_bytes <= node->kernel->most_shared_bytes,
          "a stray argument");
  require(node->groups[0] > 0 && node->threads[0] > 0 && node->threads[0] <= 1024 &&
              node->groups[1] * node->groups[2] * node->threads[1] * node->threads[2] == 1,
          "a bad grid");
  char* buffer = *(char**)node->arguments[0] + *(int64_t*)node->arguments[1];
  require((uintptr_t)buffer % 16 == 0, "a buffer isn't aligned");
  require_allocated(buffer, 1);
  return buffer;
}

static struct Node node_from(const void* given) {
  if (pushed_contexts) return *(const struct Node*)given;
  const struct HipNode* hip = given;
  struct Node node = {hip->kernel, {0}, {0}, hip->shared_bytes, hip->arguments, hip->extra};
  memcpy(node.groups, hip->groups, sizeof(node.groups));
  memcpy(node.threads, hip->threads, sizeof(node.threads));
  return node;
}

static int load(void** module, unsigned most_shared_bytes) {
  const int status = note_on_device("load", 0);
  struct Kernel* kernel = *module = status == 0 ? malloc(sizeof(struct Kernel)) : NULL;
  if (kernel) kernel->most_shared_bytes = most_shared_bytes;
  return status;
}

__attribute__((destructor)) static void require_restored(void) {
  require(pushed_contexts == 0 && current_device == CallersDevice, "the caller lost its device");
}

/* NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter): the vendors' own. */
#define BOTH(cuda, hip, ...)                          \
  int hip(__VA_ARGS__) __attribute__((alias(#cuda))); \
  int cuda(__VA_ARGS__)

BOTH(cuInit, hipInit, unsigned flags) {
  if (!own_process) own_process = getpid();
  return note("start", flags);
}

BOTH(cuDeviceGetCount, hipGetDeviceCount, int* count) {
  for (*count = 0; architecture(*count);) ++*count;
  return note("count", 0);
}

BOTH(cuDeviceGet, hipDeviceGet, int* device, int ordinal) {
  require(architecture(ordinal) != NULL, "an unknown device");
  *device = ordinal;
  return 0;
}

BOTH(cuDeviceGetName, hipDeviceGetName, char* name, int length, int device) {
  snprintf(name, (size_t)length, "Mock %d", device);
  return 0;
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

BOTH(cuModuleUnload, hipModuleUnload, void* module) {
  free(module);
  return note_on_device("unload", 0);
}

BOTH(cuModuleGetFunction, hipModuleGetFunction, void** function, void* module, const char* name) {
  *function = module;
  ((struct Kernel*)module)->is_faulty = is_named_in("MOCK_FAULTY", name);
  if (is_named_in("MOCK_UNLOADABLE", name)) return 500;
  return note_on_device("function", strlen(name));
}

BOTH(cuStreamCreate, hipStreamCreateWithFlags, void** stream, unsigned flags) {
  *stream = blocks;
  return note_on_device("stream", flags);
}

BOTH(cuStreamDestroy_v2, hipStreamDestroy, void* stream) {
  require(stream == blocks, "the caller's stream is destroyed");
  return note_on_device("end_stream", 0);
}

/* The log has 0 for a stream of the driver's own making, and otherwise the caller's number. */
static size_t number_of(void* stream) { return stream == blocks ? 0 : (size_t)stream; }

BOTH(cuStreamSynchronize, hipStreamSynchronize, void* stream) {
  ++waits;
  return note_on_device("wait", number_of(stream));
}

BOTH(cuCtxSynchronize, hipDeviceSynchronize, void) { return note_on_device("wait_for_all", 0); }

BOTH(cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync, void* to, const void* from, size_t bytes,
     void* stream) {
  (void)stream;
  require_allocated(to, bytes);
  memcpy(to, from, bytes);
  return note_on_device("upload", bytes);
}

BOTH(cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, void* to, void* from, size_t bytes, void* stream) {
  (void)stream;
  require_allocated(from, bytes);
  memcpy(to, from, bytes);
  return note_on_device("download", bytes);
}

BOTH(cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync, void* to, void* from, size_t bytes, void* stream) {
  (void)stream;
  require_allocated(from, bytes);
  require_allocated(to, bytes);
  memcpy(to, from, bytes);
  return note_on_device("copy", bytes);
}

BOTH(cuMemsetD8Async, hipMemsetD8Async, void* at, unsigned char value, size_t bytes, void* stream) {
  (void)stream;
  require_allocated(at, bytes);
  memset(at, value, bytes);
  return note_on_device("fill", bytes);
}

BOTH(cuLaunchKernel, hipModuleLaunchKernel, void* function, unsigned groups_x, unsigned groups_y,
     unsigned groups_z, unsigned threads_x, unsigned threads_y, unsigned threads_z,
     unsigned shared_bytes, void* stream, void** arguments, void** extra) {
  check_node(&(struct Node){function,
                            {groups_x, groups_y, groups_z},
                            {threads_x, threads_y, threads_z},
                            shared_bytes,
                            arguments,
                            extra});
  const int status = note_on_device("launch", number_of(stream));
  if (((struct Kernel*)function)->is_faulty) fault = 700;
  return status;
}

BOTH(cuGraphCreate, hipGraphCreate, struct Graph** graph, unsigned flags) {
  *graph = calloc(1, sizeof(struct Graph));
  return note_on_device("graph", flags);
}

BOTH(cuGraphAddKernelNode, hipGraphAddKernelNode, struct Kernel*** node, struct Graph* graph,
     struct Kernel** const* after, size_t count, const void* given) {
  require(graph->count < MostNodes, "too many nodes for a mock");
  require(
      graph->count == 0 ? count == 0 : count == 1 && *after == &graph->kernels[graph->count - 1],
      "a node doesn't follow the one before");
  const struct Node parameters = node_from(given);
  graph->first_buffers[graph->count] = check_node(&parameters);
  graph->kernels[graph->count] = parameters.kernel;
  *node = &graph->kernels[graph->count++];
  return note_on_device("node", 0);
}

BOTH(cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags, struct Instance** instance,
     struct Graph* graph, unsigned long long flags) {
  const int status = note_on_device("instantiate", flags);
  *instance = status == 0 ? malloc(sizeof(struct Instance)) : NULL;
  if (*instance) **instance = (struct Instance){graph, *graph, 0};
  return status;
}

BOTH(cuGraphExecKernelNodeSetParams, hipGraphExecKernelNodeSetParams, struct Instance* instance,
     struct Kernel** node, const void* given) {
  const struct Node parameters = node_from(given);
  const size_t position = (size_t)(node - instance->source->kernels);
  require(position < instance->own.count && *node == parameters.kernel, "another node is updated");
  require(instance->is_running_until_wait != waits, "a graph is updated while it runs");
  instance->own.first_buffers[position] = check_node(&parameters);
  return note_on_device("update", position);
}

BOTH(cuGraphLaunch, hipGraphLaunch, struct Instance* instance, void* stream) {
  for (size_t i = 0; i < instance->own.count; ++i)
    require_allocated(instance->own.first_buffers[i], 1);
  instance->is_running_until_wait = waits;
  return note_on_device("replay", number_of(stream));
}

BOTH(cuGraphDestroy, hipGraphDestroy, void* graph) {
  free(graph);
  return note_on_device("end_graph", 0);
}

BOTH(cuGraphExecDestroy, hipGraphExecDestroy, struct Instance* instance) {
  require(instance->is_running_until_wait != waits, "a graph is destroyed while it runs");
  free(instance);
  return note_on_device("end_instance", 0);
}

int cuDeviceGetAttribute(int* value, int which, int device) {
  const int capability = (int)strtol(architecture(device) + strlen("sm_"), NULL, 10);
  require(which == 75 || which == 76 || which == 97, "an unknown attribute");
  *value = which == 75 ? capability / 10 : which == 76 ? capability % 10 : 163 << 10;
  if (which == 97 && capability != 80) *value = capability < 90 ? 64 << 10 : 227 << 10;
  return 0;
}

int cuModuleLoadDataEx(void** module, const void* image, unsigned count, int* options,
                       void** values) {
  require(strstr(image, ".target sm_") != NULL, "the image isn't PTX");
  require(count == 2 && options[0] == 5 && options[1] == 6, "unknown options");
  const int status = load(module, DefaultSharedBytes);
  if (status != 0) snprintf(values[0], (size_t)values[1], "line 7: no such\ninstruction");
  return status;
}

int cuFuncSetAttribute(struct Kernel* kernel, int which, int value) {
  require(which == 8, "an unknown attribute");
  kernel->most_shared_bytes = (unsigned)value;
  return note_on_device("allow_shared", (size_t)value);
}

int cuPointerGetAttribute(int* device, int which, char* pointer) {
  require(which == 9, "an unknown attribute");
  *device = 0;
  return is_allocated(pointer, 1) ? 0 : 1;
}

int cuDevicePrimaryCtxRetain(void** retained, int device) {
  *retained = &context;
  return note("retain", (size_t)device);
}

int cuCtxPushCurrent_v2(void* pushed) {
  require(own_process == getpid(), "this is a forked child");
  pushed_contexts += pushed == &context;
  return 0;
}

int cuCtxPopCurrent_v2(void** popped) {
  --pushed_contexts;
  *popped = &context;
  return 0;
}

int hipModuleLoadData(void** module, const void* image) {
  require(memcmp(image, "\177ELF", 4) == 0, "the image isn't a code object");
  const int status = load(module, 64 << 10);
  return status == 0 ? note("on_device", (size_t)current_device) : status;
}

/* A name that could be taken for an architecture comes first. */
int hipGetDeviceProperties(char* properties, int device) {
  const char* own = architecture(device);
  snprintf(properties, 256, "gfx000 Graphics");
  snprintf(properties + 396, 256, "%.*s:xnack-", (int)strcspn(own, " "), own);
  return 0;
}

int hipGetDevice(int* device) {
  require(own_process == getpid(), "this is a forked child");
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
