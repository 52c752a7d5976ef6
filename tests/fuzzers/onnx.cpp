#include "import/onnx/import.h"
#include "tests/fuzzers/fuzzer.h"

void gw::try_input(Bytes bytes) { try_graph(import_onnx(bytes)); }
