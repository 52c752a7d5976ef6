// All that loading does before it runs any of a file's code.
#include "format/layout.h"
#include "format/modules.h"
#include "format/reader.h"
#include "runtime/arena.h"
#include "runtime/phase.h"
#include "tests/fuzzers/fuzzer.h"

void gw::try_input(Bytes bytes) {
  const Pages image(bytes.size());
  std::ranges::copy(bytes, image.bytes().begin());
  // Mutations would hardly ever get past the checksum.
  if (bytes.size() >= sizeof(weld::Header)) {
    auto& header = *reinterpret_cast<weld::Header*>(image.bytes().data());
    if (header.weights.offset >= sizeof(header) && header.weights.offset <= bytes.size())
      header.front_checksum = weld::front_checksum(image.bytes().first(header.weights.offset));
  }
  const WeldFile file = read_weld(image, /*check_weights=*/bytes.size() % 2 != 0);

  std::set<std::string> symbols;
  for (const Buffer& buffer : file.plan.buffers) collect_symbols(buffer.bytes, symbols);
  Bindings sizes;
  for (const std::string& symbol : symbols) sizes[symbol] = 3;
  for (const Phase& phase : phases_of(file.plan)) plan_arena(file.plan, phase, sizes);
  if (file.machine != "x86_64") decode_modules(file.code);
}
