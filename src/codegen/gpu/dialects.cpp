#include "codegen/gpu/dialects.h"

#include <mlir/Conversion/ArithToLLVM/ArithToLLVM.h>
#include <mlir/Conversion/GPUToLLVMSPV/GPUToLLVMSPVPass.h>
#include <mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h>
#include <mlir/Conversion/GPUToROCDL/GPUToROCDLPass.h>
#include <mlir/Conversion/LLVMCommon/TypeConverter.h>
#include <mlir/Dialect/AMDGPU/Utils/Chipset.h>
#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h>
#include <mlir/Transforms/DialectConversion.h>

namespace gw::codegen::gpu {

void register_dialects(mlir::DialectRegistry& registry) {
  mlir::registerGPUDialectTranslation(registry);
  mlir::registerNVVMDialectTranslation(registry);
  mlir::registerROCDLDialectTranslation(registry);
}

mlir::Operation* lower_gpu_operations(mlir::Operation* module, const Target& target) {
  mlir::MLIRContext* context = module->getContext();
  context->loadAllAvailableDialects();
  const mlir::LLVMTypeConverter types(context);
  mlir::RewritePatternSet patterns(context);
  if (target.machine == "cuda") {
    mlir::populateGpuToNVVMConversionPatterns(types, patterns);
  } else if (target.machine == "hip") {
    mlir::arith::populateArithToLLVMConversionPatterns(types, patterns);  // For its shuffles.
    mlir::populateGpuToROCDLConversionPatterns(types, patterns, mlir::gpu::amd::HIP,
                                               *mlir::amdgpu::Chipset::parse(target.cpu));
  } else {
    mlir::populateGpuToLLVMSPVConversionPatterns(types, patterns);
  }
  mlir::ConversionTarget legal(*context);
  legal.addLegalDialect("llvm", "nvvm", "rocdl");
  legal.addIllegalDialect<mlir::gpu::GPUDialect>();
  legal.addLegalOp<mlir::gpu::GPUModuleOp>();
  if (mlir::failed(mlir::applyPartialConversion(module, legal, std::move(patterns))))
    return nullptr;

  llvm::SmallVector<mlir::UnrealizedConversionCastOp> casts;
  module->walk([&](mlir::UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  mlir::reconcileUnrealizedCasts(casts);
  return &module->getRegion(0).front().front();
}

}  // namespace gw::codegen::gpu
