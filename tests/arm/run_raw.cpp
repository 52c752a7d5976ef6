// Runs a .weld of fixed sizes. Input N is the bytes of the file inN, and output N goes to outN.
#include <graphweld/runtime.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace {

void check(gw_status status) {
  if (status == GW_OK) return;
  std::fprintf(stderr, "%s\n", gw_last_error());
  std::exit(2);
}

std::vector<char> read_file(const std::string& name) {
  std::vector<char> bytes(std::filesystem::file_size(name));
  std::ifstream(name, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

}  // namespace

// Each outN must exist, with the size that the output will have.
int main(int count, char** arguments) {
  if (count != 2) return 2;
  gw_program* program = nullptr;
  gw_context* context = nullptr;
  check(gw_program_load(arguments[1], nullptr, &program));
  check(gw_context_create(program, &context));

  std::vector<std::vector<char>> inputs(gw_program_input_count(program));
  std::vector<std::vector<char>> outputs(gw_program_output_count(program));
  gw_port port;
  for (size_t i = 0; i < inputs.size(); ++i) {
    check(gw_program_input(program, i, &port));
    inputs[i] = read_file("in" + std::to_string(i));
    const gw_tensor tensor{port.type, port.rank, port.sizes, inputs[i].data()};
    check(gw_context_set_input(context, port.name, &tensor));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    check(gw_program_output(program, i, &port));
    outputs[i] = read_file("out" + std::to_string(i));
    check(gw_context_set_output(context, port.name, outputs[i].data(), outputs[i].size()));
  }
  check(gw_context_run(context));
  for (size_t i = 0; i < outputs.size(); ++i) {
    std::ofstream("out" + std::to_string(i), std::ios::binary)
        .write(outputs[i].data(), std::ssize(outputs[i]));
  }
  gw_context_destroy(context);
  gw_program_destroy(program);
}
