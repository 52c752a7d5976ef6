// All that needs the importer or LLVM, behind one interface to a library that loads on first use.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/fork_gate.h"
#include "tools/model/inputs.h"
#include "tools/model/model.h"
#include "tools/verify/verify.h"

namespace gw {

struct Interpreter {
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::map<std::string, std::string> metadata;
  bool has_assumptions;
  std::vector<TensorInfo> states;
  Runner run;
};

struct Report {
  std::string text;
  std::string json;
};

// It passes C++ types, so both sides must come from one build.
class Toolchain {
 public:
  using Subject = std::variant<Source, Program>;

  virtual ~Toolchain() = default;
  virtual std::shared_ptr<const Package> compile(const Source& source,
                                                 const ModelOptions& options) const = 0;
  virtual std::string declaration(const Source& source) const = 0;
  // One on each line.
  virtual std::string onnx_operators() const = 0;
  virtual Interpreter interpret(const Source& source, const ModelOptions& options) const = 0;
  virtual Report explain(const Subject& subject, const ModelOptions& options) const = 0;
  virtual Report verify(const Subject& subject, const ModelOptions& options,
                        const InputOptions& inputs, const VerifyOptions& checks) const = 0;
};

struct LoadedToolchain {
  const Toolchain& tools;
  std::string stamp;  // Of the library's file when it was loaded.
  std::filesystem::path llvm;
};

// It lies beside the library or extension module that this code is linked into.
const std::filesystem::path& toolchain_path();
// Loads it once. Throws Error if that fails.
const LoadedToolchain& load_toolchain();

}  // namespace gw

extern "C" [[gnu::visibility("default")]] const gw::Toolchain* graphweld_toolchain(
    gw::ForkGate& gate);
