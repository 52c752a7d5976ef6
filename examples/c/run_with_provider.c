/* Runs a model in ONNX Runtime, with graphweld as its execution provider. The model must take one
 * float32 input `x` of the shape [1, WIDTH], which is filled with ones, and give a float32 `y`. */
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const OrtApi* ort;

static void check(OrtStatus* status) {
  if (!status) return;
  fprintf(stderr, "error: %s\n", ort->GetErrorMessage(status));
  exit(1);
}

static void add_graphweld(OrtEnv* env, OrtSessionOptions* options, const char* library) {
  check(ort->RegisterExecutionProviderLibrary(env, "graphweld", library));
  const OrtEpDevice* const* devices;
  size_t count;
  check(ort->GetEpDevices(env, &devices, &count));
  const char* keys[] = {"threads"};
  const char* values[] = {"2"};
  for (size_t i = 0; i < count; ++i) {
    if (strcmp(ort->EpDevice_EpName(devices[i]), "GraphweldExecutionProvider") != 0) continue;
    check(ort->SessionOptionsAppendExecutionProvider_V2(options, env, &devices[i], 1, keys, values,
                                                        1));
  }
}

static void run(OrtSession* session, int64_t width) {
  OrtAllocator* allocator;
  OrtValue* x;
  float* elements;
  const int64_t shape[] = {1, width};
  check(ort->GetAllocatorWithDefaultOptions(&allocator));
  check(ort->CreateTensorAsOrtValue(allocator, shape, 2, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &x));
  check(ort->GetTensorMutableData(x, (void**)&elements));
  for (int64_t i = 0; i < width; ++i) elements[i] = 1;

  const char* input_names[] = {"x"};
  const char* output_names[] = {"y"};
  const OrtValue* inputs[] = {x};
  OrtValue* y = NULL;
  size_t bytes;
  check(ort->Run(session, NULL, input_names, inputs, 1, output_names, 1, &y));
  check(ort->GetTensorMutableData(y, (void**)&elements));
  check(ort->GetTensorSizeInBytes(y, &bytes));
  for (size_t i = 0; i < bytes / sizeof(float); ++i) printf("%.9g\n", elements[i]);
  ort->ReleaseValue(y);
  ort->ReleaseValue(x);
}

int main(int count, char** words) {
  if (count != 4) {
    fprintf(stderr, "usage: %s libgraphweld_provider.so MODEL.onnx WIDTH\n", words[0]);
    return 2;
  }
  ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  if (!ort) return 1;

  OrtEnv* env;
  OrtSessionOptions* options;
  OrtSession* session;
  check(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "example", &env));
  check(ort->CreateSessionOptions(&options));
  /* This makes it an error for any node to be left to ONNX Runtime. */
  check(ort->AddSessionConfigEntry(options, "session.disable_cpu_ep_fallback", "1"));
  add_graphweld(env, options, words[1]);
  check(ort->CreateSession(env, words[2], options, &session));
  run(session, strtol(words[3], NULL, 10));

  ort->ReleaseSession(session);
  ort->ReleaseSessionOptions(options);
  check(ort->UnregisterExecutionProviderLibrary(env, "graphweld"));
  ort->ReleaseEnv(env);
  return 0;
}
