// .npy and .npz files, and ONNX's tensor files.
#include <sys/mman.h>
#include <unistd.h>

#include "tests/fuzzers/fuzzer.h"
#include "tools/arrays/array_files.h"
#include "tools/arrays/npy.h"

void gw::try_input(Bytes bytes) {
  if (has_npy_magic(bytes)) {
    const Tensor tensor = decode_npy(bytes);
    const std::string again = encode_npy(tensor);
    return ensure(decode_npy(std::as_bytes(std::span(again))) == tensor, "an array changed");
  }
  static const int file = memfd_create("arrays", 0);
  ensure(ftruncate(file, 0) == 0 && pwrite(file, bytes.data(), bytes.size(), 0) == bytes.size(),
         "can't write the input");
  const std::string path = fmt::format("/proc/self/fd/{}", file);
  if (!bytes.empty() && bytes[0] == std::byte{'P'}) {
    read_npz(path);
  } else {
    read_array(path);
  }
}
