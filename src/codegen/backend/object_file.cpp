#include "codegen/backend/object_file.h"

#include <fmt/format.h>
#include <llvm-c/Error.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <algorithm>
#include <mutex>

#include "base/error.h"
#include "base/fork_gate.h"
#include "codegen/backend/child_process.h"
#include "codegen/backend/mlir_lowering.h"

namespace gw::codegen {
namespace {

// What LLVM is asked for on one kind of machine.
struct Flavour {
  std::string triple;
  std::string features;
  const char* pipeline;
  llvm::CallingConv::ID convention = llvm::CallingConv::C;
  llvm::CodeGenFileType output = llvm::CodeGenFileType::ObjectFile;
};

Flavour flavour_of(const Target& target) {
  // The variables go first, because AMDGPU keeps its stack in another address space.
  constexpr const char* full = "function(sroa),default<O2>";
  if (target.machine == "cuda") {
    return {"nvptx64-nvidia-cuda", "+ptx78", full, llvm::CallingConv::PTX_Kernel,
            llvm::CodeGenFileType::AssemblyFile};
  }
  if (target.machine == "hip") {
    return {"amdgcn-amd-amdhsa", fmt::format("+wavefrontsize{}", target.gpu->subgroup_width), full,
            llvm::CallingConv::AMDGPU_KERNEL};
  }
  // The driver optimises SPIR-V, which has no place for the odd types that LLVM's passes make.
  // Only loads and stores keep their vectors.
  if (target.is_opencl())
    return {"spirv64v1.3-unknown-unknown", "",
            "function(lower-expect,sroa,scalarizer,early-cse,adce)",
            llvm::CallingConv::SPIR_KERNEL};
  std::vector<std::string> features = target.features;
  // Or LLVM would split that instruction in two, to shorten chains that a tile has plenty of.
  if (target.machine == "x86_64") features.emplace_back("fast-dpwssd");
  // Kernels arrive tiled, unrolled and vectorised, so LLVM's full pipeline would only take longer.
  return {target.machine + "-unknown-linux-gnu", fmt::format("+{}", fmt::join(features, ",+")),
          "function(lower-expect,sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,"
          "simplifycfg,loop-mssa(loop-rotate,licm),early-cse,instcombine<no-verify-fixpoint>,"
          "simplifycfg)"};
}

std::unique_ptr<llvm::TargetMachine> make_machine(const Target& target) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    llvm::InitializeAllAsmParsers();
  });
  const Flavour flavour = flavour_of(target);
  const llvm::Triple triple(flavour.triple);
  std::string problem;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (!backend) fail_internally("LLVM has no back end for {}: {}", target.name, problem);
  return std::unique_ptr<llvm::TargetMachine>(
      backend->createTargetMachine(triple, target.cpu, flavour.features, {}, llvm::Reloc::PIC_,
                                   std::nullopt, llvm::CodeGenOptLevel::Default));
}

// A machine works out its tables of instructions at its first use, which takes as long as a small
// kernel. So a thread keeps the last one that it made for a CPU.
std::shared_ptr<llvm::TargetMachine> machine_for(const Target& target) {
  if (target.gpu) return make_machine(target);
  thread_local std::pair<std::string, std::shared_ptr<llvm::TargetMachine>> kept;
  if (kept.first != target.name) kept = {target.name, make_machine(target)};
  return kept.second;
}

void prepare(llvm::Module& module, const llvm::TargetMachine& machine, const Target& target) {
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());
  for (llvm::Function& function : module) {
    function.setDoesNotThrow();
    if (target.gpu && target.flushes_subnormals && !function.isDeclaration())
      function.addFnAttr("denormal-fp-math-f32", "preserve-sign,preserve-sign");
    // A call to it is then direct.
    if (function.getName().starts_with(shared_prefix))
      function.setVisibility(llvm::GlobalValue::HiddenVisibility);
    if (function.isDeclaration() || target.gpu) continue;
    function.addFnAttr("no-builtins");
    function.addFnAttr("tune-cpu", target.tune_for_host ? llvm::sys::getHostCPUName() : "generic");
  }
}

void prepare_gpu_kernel(llvm::Function& kernel, int threads, const Target& target) {
  // PoCL gives each workgroup a shared array of its own only if it is named as Clang would name it.
  for (llvm::GlobalVariable& array : kernel.getParent()->globals()) {
    if (target.is_opencl()) array.setName((kernel.getName() + "." + array.getName()).str());
  }
  // Registers are shared out by the size of the workgroup.
  if (target.machine == "cuda") {
    kernel.addFnAttr("nvvm.reqntid", std::to_string(threads));
    kernel.addFnAttr("nvvm.minctasm", "1");  // Or ptxas would spill to fit in one more.
  }
  if (target.machine == "hip") {
    kernel.addFnAttr("amdgpu-flat-work-group-size", fmt::format("{0},{0}", threads));
    // The version that ROCm has loaded since its fifth release.
    kernel.getParent()->addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version", 500);
  }
}

// Strength reduction takes a fifth of the time on a CPU's deep loop nests, whose inner loops
// already have their addresses worked out. Preparing for code generation makes additions with a
// carry, which not every OpenCL driver takes.
class MachinePasses final : public llvm::legacy::PassManager {
 public:
  explicit MachinePasses(const llvm::Module& module) {
    constexpr size_t most_blocks = 40;
    const llvm::Triple& triple = module.getTargetTriple();
    prepares_ = !triple.isSPIRV();
    reduces_strength_ = !triple.isX86() || std::ranges::all_of(module, [](const auto& function) {
      return function.size() <= most_blocks;
    });
  }

  void add(llvm::Pass* pass) override {
    std::unique_ptr<llvm::Pass> owned(pass);
    const llvm::StringRef name = pass->getPassName();
    if (!prepares_ && name == "CodeGen Prepare") return;
    const bool is_for_strength =
        name == "Loop Strength Reduction" || name == "Canonicalize Freeze Instructions in Loops";
    if (reduces_strength_ || !is_for_strength) PassManager::add(owned.release());
  }

 private:
  bool prepares_;
  bool reduces_strength_;
};

std::string emit(llvm::Module& module, llvm::TargetMachine& machine, llvm::CodeGenFileType type) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  MachinePasses passes(module);
  ensure(!machine.addPassesToEmitFile(passes, stream, nullptr, type),
         "LLVM can't write this kind of file");
  passes.run(module);
  return std::string(bytes);
}

}  // namespace

ObjectFile compile_function(const Function& function, const Target& target, bool keep_assembly) {
  const DelayForks using_llvm;
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  const std::unique_ptr<llvm::Module> module = lower_to_llvm(function.mlir, target, context);
  const std::shared_ptr<llvm::TargetMachine> machine = machine_for(target);
  const Flavour flavour = flavour_of(target);
  llvm::Function& kernel = *module->getFunction("kernel");
  kernel.setName(function.symbol);
  kernel.setCallingConv(flavour.convention);
  if (target.gpu) {
    prepare_gpu_kernel(kernel, function.threads, target);
  } else if (llvm::Function* tasks = module->getFunction("tasks")) {
    tasks->setName(function.symbol + "_tasks");
  }
  prepare(*module, *machine, target);

  // The C interface spares this file the pass builder's headers, which take a minute to compile.
  const std::unique_ptr<LLVMOpaquePassBuilderOptions, void (*)(LLVMPassBuilderOptionsRef)> options(
      LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
  if (LLVMErrorRef error =
          LLVMRunPasses(llvm::wrap(module.get()), flavour.pipeline,
                        reinterpret_cast<LLVMTargetMachineRef>(machine.get()), options.get())) {
    fail_internally("LLVM refused the pipeline: {}", llvm::toString(llvm::unwrap(error)));
  }

  const auto emit_as = [&](llvm::Module& source, llvm::CodeGenFileType type) {
    const auto work = [&] { return emit(source, *machine, type); };
    // The SPIR-V back end keeps the labels of every module that it has seen, and mixes them up.
    return machine->getTargetTriple().isSPIRV() ? in_child_process(work) : work();
  };
  ObjectFile object;
  if (keep_assembly)
    object.assembly = emit_as(*llvm::CloneModule(*module), llvm::CodeGenFileType::AssemblyFile);
  object.bytes = emit_as(*module, flavour.output);
  return object;
}

std::string compile_stubs(std::span<const std::string_view> names, const Target& target) {
  llvm::LLVMContext context;
  llvm::Module module("stubs", context);
  auto* type = llvm::FunctionType::get(llvm::Type::getVoidTy(context), false);
  for (const std::string_view name : names) {
    auto* function = llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module);
    llvm::ReturnInst::Create(context, llvm::BasicBlock::Create(context, "", function));
  }
  const std::shared_ptr<llvm::TargetMachine> machine = machine_for(target);
  prepare(module, *machine, target);
  return emit(module, *machine, llvm::CodeGenFileType::ObjectFile);
}

}  // namespace gw::codegen
