// OpenCL, on a device that takes SPIR-V.
#define CL_TARGET_OPENCL_VERSION 210
#include <CL/cl.h>

#include <map>
#include <mutex>
#include <vector>

#include "runtime/gpu/device.h"
#include "runtime/gpu/driver_library.h"

namespace gw::gpu {
namespace {

// Khronos's header gives each function its name and type.
// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses)
#define GW_FIND(name) decltype(::name)* name = library.find<decltype(::name)>(#name)
struct Api {
  DriverLibrary library{"OpenCL", {"libOpenCL.so.1"}};
  GW_FIND(clGetPlatformIDs);
  GW_FIND(clGetDeviceIDs);
  GW_FIND(clGetDeviceInfo);
  GW_FIND(clCreateContext);
  GW_FIND(clCreateBuffer);
  GW_FIND(clReleaseMemObject);
  GW_FIND(clCreateProgramWithIL);
  GW_FIND(clBuildProgram);
  GW_FIND(clGetProgramBuildInfo);
  GW_FIND(clReleaseProgram);
  GW_FIND(clCreateKernel);
  GW_FIND(clGetKernelSubGroupInfo);
  GW_FIND(clReleaseKernel);
  GW_FIND(clCreateCommandQueueWithProperties);
  GW_FIND(clReleaseCommandQueue);
  GW_FIND(clSetKernelArg);
  GW_FIND(clEnqueueNDRangeKernel);
  GW_FIND(clEnqueueCopyBuffer);
  GW_FIND(clEnqueueWriteBuffer);
  GW_FIND(clEnqueueReadBuffer);
  GW_FIND(clFinish);
};
#undef GW_FIND
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)

void check(const char* function, cl_int status) {
  // A driver may put off an allocation until the memory is used.
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE)
    fail("there is not enough memory on the OpenCL device");
  if (status != CL_SUCCESS) fail("the OpenCL driver reports error {} in {}", status, function);
}

// Asks once for the length of a list, and again for the list.
template <typename Item, typename Count, typename Query>
std::vector<Item> list_of(const Query& query) {
  Count count = 0;
  if (query(0, nullptr, &count) != CL_SUCCESS) return {};
  std::vector<Item> items(count);
  if (query(count, items.data(), nullptr) != CL_SUCCESS) return {};
  return items;
}

template <typename Query>
std::string text_of(const Query& query) {
  const std::vector<char> text = list_of<char, size_t>(query);
  return {text.begin(), std::ranges::find(text, '\0')};
}

class OpenClDevice final : public Device {
 public:
  explicit OpenClDevice(int subgroup_width) : subgroup_width_(subgroup_width), device_(choose()) {
    cl_int status = CL_SUCCESS;
    context_ = api_.clCreateContext(nullptr, 1, &device_, nullptr, nullptr, &status);
    check("clCreateContext", status);
    cl_device_fp_config floats = 0;
    api_.clGetDeviceInfo(device_, CL_DEVICE_SINGLE_FP_CONFIG, sizeof(floats), &floats, nullptr);
    if ((floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0)
      build_options_ = "-cl-fp32-correctly-rounded-divide-sqrt";
  }

  Handle allocate(size_t bytes) override {
    cl_int status = CL_SUCCESS;
    cl_mem block = api_.clCreateBuffer(context_, CL_MEM_READ_WRITE, bytes, nullptr, &status);
    if (status == CL_INVALID_BUFFER_SIZE || status == CL_MEM_OBJECT_ALLOCATION_FAILURE)
      api_.library.fail_to_allocate(bytes);
    check("clCreateBuffer", status);
    return {block, api_.clReleaseMemObject};
  }

  Handle load_kernel(const std::string& name, const std::string& image, int threads) override {
    cl_int status = CL_SUCCESS;
    cl_program program = api_.clCreateProgramWithIL(context_, image.data(), image.size(), &status);
    check("clCreateProgramWithIL", status);
    const Handle until_the_kernel_holds_it(program, api_.clReleaseProgram);
    status = api_.clBuildProgram(program, 1, &device_, build_options_, nullptr, nullptr);
    if (status == CL_BUILD_PROGRAM_FAILURE) {
      fail("the OpenCL driver can't build the kernel {}: {}", name, text_of([&](auto... out) {
             return api_.clGetProgramBuildInfo(program, device_, CL_PROGRAM_BUILD_LOG, out...);
           }));
    }
    check("clBuildProgram", status);
    cl_kernel kernel = api_.clCreateKernel(program, name.c_str(), &status);
    check("clCreateKernel", status);
    Handle owner(kernel, api_.clReleaseKernel);
    check_subgroups(kernel, threads);
    return owner;
  }

  Handle make_queue() override {
    cl_int status = CL_SUCCESS;
    cl_command_queue queue =
        api_.clCreateCommandQueueWithProperties(context_, device_, nullptr, &status);
    check("clCreateCommandQueueWithProperties", status);
    return {queue, api_.clReleaseCommandQueue};
  }

  void launch(void* queue, const Dispatch& dispatch) override {
    auto* const kernel = static_cast<cl_kernel>(dispatch.kernel);
    const size_t threads = dispatch.threads;
    const size_t all_threads = dispatch.workgroups * threads;
    // A kernel holds its arguments until it is queued.
    const std::scoped_lock lock(setting_arguments_);
    cl_uint position = 0;
    const auto set = [&](const auto& argument) {
      check("clSetKernelArg", api_.clSetKernelArg(kernel, position++, sizeof(argument), &argument));
    };
    for (const Address& address : dispatch.buffers) {
      set(address.block);
      set(address.offset);
    }
    for (const int64_t size : dispatch.sizes) set(size);
    check("clEnqueueNDRangeKernel",
          api_.clEnqueueNDRangeKernel(static_cast<cl_command_queue>(queue), kernel, 1, nullptr,
                                      &all_threads, &threads, 0, nullptr, nullptr));
  }

  void copy(void* queue, Address from, Address to, size_t bytes) override {
    check("clEnqueueCopyBuffer",
          api_.clEnqueueCopyBuffer(static_cast<cl_command_queue>(queue),
                                   static_cast<cl_mem>(from.block), static_cast<cl_mem>(to.block),
                                   from.offset, to.offset, bytes, 0, nullptr, nullptr));
  }

  void upload(void* queue, std::span<const std::byte> from, Address to) override {
    check("clEnqueueWriteBuffer",
          api_.clEnqueueWriteBuffer(static_cast<cl_command_queue>(queue),
                                    static_cast<cl_mem>(to.block), CL_TRUE, to.offset, from.size(),
                                    from.data(), 0, nullptr, nullptr));
    wait(queue);  // A blocking write only promises to have read its source.
  }

  void download(void* queue, Address from, std::span<std::byte> to) override {
    check("clEnqueueReadBuffer",
          api_.clEnqueueReadBuffer(static_cast<cl_command_queue>(queue),
                                   static_cast<cl_mem>(from.block), CL_TRUE, from.offset, to.size(),
                                   to.data(), 0, nullptr, nullptr));
  }

  void wait(void* queue) override {
    check("clFinish", api_.clFinish(static_cast<cl_command_queue>(queue)));
  }

 private:
  bool has(cl_device_id device, cl_device_info list, std::string_view word) const {
    const auto query = [&](auto... out) { return api_.clGetDeviceInfo(device, list, out...); };
    return text_of(query).find(word) != std::string::npos;
  }

  cl_device_id choose() const {
    const auto platforms = list_of<cl_platform_id, cl_uint>(api_.clGetPlatformIDs);
    bool has_any = false;
    for (const cl_device_type type :
         {cl_device_type{CL_DEVICE_TYPE_GPU}, cl_device_type{CL_DEVICE_TYPE_ALL}}) {
      for (cl_platform_id platform : platforms) {
        const auto devices = list_of<cl_device_id, cl_uint>(
            [&](auto... out) { return api_.clGetDeviceIDs(platform, type, out...); });
        for (cl_device_id device : devices) {
          has_any = true;
          if (has(device, CL_DEVICE_IL_VERSION, "SPIR-V")) return device;
        }
      }
    }
    fail("the OpenCL driver finds no device{}", has_any ? " that takes SPIR-V" : "");
  }

  // A driver that ignored the width that a kernel asks for would shuffle the wrong values.
  void check_subgroups(cl_kernel kernel, size_t threads) const {
    if (has(device_, CL_DEVICE_EXTENSIONS, "cl_intel_required_subgroup_size")) return;
    size_t width = 0;
    check("clGetKernelSubGroupInfo",
          api_.clGetKernelSubGroupInfo(kernel, device_, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
                                       sizeof(threads), &threads, sizeof(width), &width, nullptr));
    if (width == subgroup_width_) return;
    fail("the code is for subgroups of {}, but the OpenCL device gives it subgroups of {}",
         subgroup_width_, width);
  }

  Api api_;
  int subgroup_width_;
  cl_device_id device_;
  cl_context context_ = nullptr;
  const char* build_options_ = "";
  std::mutex setting_arguments_;
};

}  // namespace

Device& opencl_device(int subgroup_width) {
  static std::mutex guard;
  // They are never destroyed, because a program in a static variable may outlive them.
  static auto* const devices = new std::map<int, OpenClDevice>;
  const std::scoped_lock lock(guard);
  return devices->try_emplace(subgroup_width, subgroup_width).first->second;
}

}  // namespace gw::gpu
