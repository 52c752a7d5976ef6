#include "import/tensorflow/file_kind.h"
#include "import/tensorflow/import.h"
#include "tests/fuzzers/fuzzer.h"

void gw::try_input(Bytes bytes) {
  if (tensorflow::is_tensorflow_file(bytes)) try_graph(import_tensorflow(bytes));
}
