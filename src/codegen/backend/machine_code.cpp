// Compiles functions in parallel, and links them with LLD in this process.
#include <lld/Common/Driver.h>
#include <llvm/Support/FileSystem.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <numeric>

#include "base/error.h"
#include "base/fork_gate.h"
#include "base/mapped_file.h"
#include "codegen/backend/object_file.h"
#include "codegen/common/in_parallel.h"
#include "codegen/object_cache.h"

LLD_HAS_DRIVER(elf)

namespace gw {
namespace {

struct SystemLibrary {
  std::string soname;
  std::vector<std::string_view> functions;
};

// All that generated code may call. Linking fails on anything else, instead of loading later.
std::vector<SystemLibrary> system_libraries() {
  return {{"libm.so.6",
           {"exp", "tanh", "erf", "log", "sin", "cos", "asin", "acos", "atan", "pow", "fmod",
            "floor", "floorf", "ceil", "ceilf", "roundeven", "roundevenf"}},
          {"libgcc_s.so.1", {"__extendhfsf2", "__truncsfhf2"}}};
}

class TemporaryFolder {
 public:
  TemporaryFolder() {
    llvm::SmallString<128> path;
    if (const std::error_code error = llvm::sys::fs::createUniqueDirectory("graphweld", path)) {
      fail("can't make a temporary folder for linking: {}", error.message());
    }
    path_ = path.str().str();
  }
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  std::string path(const std::string& name) const { return path_ / name; }

  std::string write(const std::string& name, const std::string& bytes) const {
    if (!(std::ofstream(path(name), std::ios::binary) << bytes << std::flush))
      fail("can't write {}", path(name));
    return path(name);
  }

 private:
  std::filesystem::path path_;
};

// The bytes of a shared object that has no undefined symbol.
std::string link(const std::vector<std::string>& arguments, const TemporaryFolder& folder) {
  const std::string output = folder.path("linked.so");
  std::vector<const char*> command{"ld.lld", "--shared",    "--threads=1", "--strip-debug",
                                   "-z",     "defs",        "-z",          "now",
                                   "-o",     output.c_str()};
  for (const std::string& argument : arguments) command.push_back(argument.c_str());
  std::string problems;
  llvm::raw_string_ostream stream(problems);

  // LLD keeps global state.
  static std::mutex one_at_a_time;
  const std::scoped_lock lock(one_at_a_time);
  if (lld::lldMain(command, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode != 0) {
    fail_internally("linking the kernels failed: {}", problems);
  }
  const MappedFile linked(output);
  return {reinterpret_cast<const char*>(linked.bytes().data()), linked.bytes().size()};
}

// Stand-ins let any machine link for any other. Making one takes as long as a small kernel, so a
// process does that once.
std::string stand_in(const SystemLibrary& library, const Target& target,
                     const TemporaryFolder& folder) {
  static std::mutex guard;
  static std::map<std::pair<std::string, std::string>, std::string> made;
  const std::scoped_lock lock(guard);
  std::string& bytes = made[{target.machine, library.soname}];
  if (bytes.empty()) {
    const std::string stubs =
        folder.write("stubs.o", codegen::compile_stubs(library.functions, target));
    bytes = link({"--soname", library.soname, stubs}, folder);
  }
  return bytes;
}

std::vector<codegen::ObjectFile> compile_all(std::span<const Function> functions,
                                             const Target& target, bool keep_assembly,
                                             const Progress& progress) {
  std::vector<codegen::ObjectFile> objects(functions.size());
  // The longest go first, so that the threads end together.
  std::vector<size_t> order(functions.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](size_t i) { return functions[i].mlir.size(); });
  codegen::in_parallel(
      functions.size(),
      [&](size_t i) {
        objects[order[i]] = codegen::compile_function(functions[order[i]], target, keep_assembly);
      },
      [&](size_t i) {
        progress("compiling kernels", static_cast<int64_t>(i), std::ssize(functions));
      });
  return objects;
}

// The objects of all the functions.
std::vector<codegen::ObjectFile> compile_missing(std::span<const Function> functions,
                                                 const Target& target, bool keep_assembly,
                                                 const Progress& progress, ObjectCache& cache) {
  std::vector<Function> missing;
  for (const Function& function : functions) {
    if (!cache.contains({function.symbol, function.mlir})) missing.push_back(function);
  }
  std::vector<codegen::ObjectFile> objects = compile_all(missing, target, keep_assembly, progress);
  for (size_t i = 0; i < missing.size(); ++i)
    cache[{std::move(missing[i].symbol), std::move(missing[i].mlir)}] = std::move(objects[i]);
  objects.clear();
  for (const Function& function : functions)
    objects.push_back(cache.at({function.symbol, function.mlir}));
  return objects;
}

std::vector<std::byte> link_for_cpu(const std::vector<codegen::ObjectFile>& objects,
                                    const Target& target) {
  const TemporaryFolder folder;
  std::vector<std::string> arguments;
  arguments.reserve(objects.size());
  for (const codegen::ObjectFile& object : objects)
    arguments.push_back(folder.write(fmt::format("{}.o", arguments.size()), object.bytes));
  arguments.emplace_back("--as-needed");
  for (const SystemLibrary& library : system_libraries()) {
    arguments.push_back(folder.write(library.soname, stand_in(library, target, folder)));
  }
  const std::string linked = link(arguments, folder);
  const auto bytes = std::as_bytes(std::span(linked));
  return {bytes.begin(), bytes.end()};
}

// PTX and SPIR-V are loaded as they are, and an AMD code object is a shared object.
std::string module_for_gpu(const codegen::ObjectFile& object, const Target& target) {
  if (target.machine != "hip") return object.bytes;
  const TemporaryFolder folder;
  return link({folder.write("kernel.o", object.bytes)}, folder);
}

}  // namespace

MachineCode build_machine_code(std::span<const Function> functions, const Target& target,
                               bool keep_assembly, const Progress& progress, ObjectCache& cache) {
  // Temporary folders come after the long work, so that a signal hardly ever leaves one behind.
  const std::vector<codegen::ObjectFile> objects =
      compile_missing(functions, target, keep_assembly, progress, cache);
  const DelayForks linking;
  MachineCode code;
  for (size_t i = 0; i < objects.size(); ++i) {
    code.assembly += objects[i].assembly;
    if (target.gpu) code.modules[functions[i].symbol] = module_for_gpu(objects[i], target);
  }
  if (!target.gpu) code.shared_object = link_for_cpu(objects, target);
  return code;
}

}  // namespace gw
