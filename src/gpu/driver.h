#pragma once

#include <cuda.h>

#include <string_view>

#include "base/handle.h"
#include "base/shared_library.h"
#include "hasten/types.h"

namespace hasten::gpu {

// The CUDA driver's entry points. They are looked up at run time, so hasten loads without a driver.
struct Driver {
  SharedLibrary library;
  HASTEN_IMPORT(cuInit);
  HASTEN_IMPORT(cuDriverGetVersion);
  HASTEN_IMPORT(cuGetErrorName);
  HASTEN_IMPORT(cuGetErrorString);
  HASTEN_IMPORT(cuDeviceGet);
  HASTEN_IMPORT(cuDeviceGetCount);
  HASTEN_IMPORT(cuDeviceGetName);
  HASTEN_IMPORT(cuDeviceGetAttribute);
  HASTEN_IMPORT(cuDevicePrimaryCtxRetain);
  HASTEN_IMPORT(cuCtxGetCurrent);
  HASTEN_IMPORT(cuCtxGetDevice);
  HASTEN_IMPORT(cuCtxPushCurrent);
  HASTEN_IMPORT(cuCtxPopCurrent);
  HASTEN_IMPORT(cuMemAlloc);
  HASTEN_IMPORT(cuMemFree);
  HASTEN_IMPORT(cuMemHostAlloc);
  HASTEN_IMPORT(cuMemFreeHost);
  HASTEN_IMPORT(cuPointerGetAttributes);
  HASTEN_IMPORT(cuMemcpyAsync);
  HASTEN_IMPORT(cuMemsetD8Async);
  HASTEN_IMPORT(cuStreamCreate);
  HASTEN_IMPORT(cuStreamDestroy);
  HASTEN_IMPORT(cuStreamGetCtx);
  HASTEN_IMPORT(cuStreamSynchronize);
  HASTEN_IMPORT(cuStreamWaitEvent);
  HASTEN_IMPORT(cuStreamIsCapturing);
  HASTEN_IMPORT(cuStreamBeginCapture);
  HASTEN_IMPORT(cuStreamEndCapture);
  HASTEN_IMPORT(cuStreamGetCaptureInfo);
  HASTEN_IMPORT(cuEventCreate);
  HASTEN_IMPORT(cuEventDestroy);
  HASTEN_IMPORT(cuEventRecord);
  HASTEN_IMPORT(cuEventRecordWithFlags);
  HASTEN_IMPORT(cuEventQuery);
  HASTEN_IMPORT(cuEventSynchronize);
  HASTEN_IMPORT(cuEventElapsedTime);
  HASTEN_IMPORT(cuModuleLoadData);
  HASTEN_IMPORT(cuModuleUnload);
  HASTEN_IMPORT(cuModuleGetFunction);
  HASTEN_IMPORT(cuFuncGetAttribute);
  HASTEN_IMPORT(cuFuncSetAttribute);
  HASTEN_IMPORT(cuLaunchKernelEx);
  HASTEN_IMPORT(cuGraphDestroy);
  HASTEN_IMPORT(cuGraphInstantiateWithFlags);
  HASTEN_IMPORT(cuGraphExecDestroy);
  HASTEN_IMPORT(cuGraphExecKernelNodeSetParams);
  HASTEN_IMPORT(cuGraphLaunch);
  HASTEN_IMPORT(cuTensorMapEncodeTiled);
  HASTEN_IMPORT(cuTensorMapEncodeIm2col);
};

// Loads and starts the driver on first use. Fails with FailedInitialization if there is none, or no device.
const Driver& driver();

// Fails with CUDA's own text unless `result` is success. `action` completes "could not ...".
void check(CUresult result, std::string_view action);

int device_count();
// Fails with the id and the number of devices unless there is such a device.
CUcontext primary_context(int device_index);

// Makes a device's primary context current for a scope, and then restores the caller's.
class DeviceScope {
 public:
  explicit DeviceScope(int device_index) : DeviceScope(primary_context(device_index)) {}
  // Does nothing for the CPU.
  explicit DeviceScope(Device device)
      : DeviceScope(device.kind == Device::Kind::Cuda ? primary_context(device.index) : nullptr) {}
  // Does nothing for null.
  explicit DeviceScope(CUcontext context);
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  bool pushed_ = false;
};

inline void destroy_event(CUevent event) { driver().cuEventDestroy(event); }
using Event = Handle<CUevent, destroy_event>;
// An event on the current device.
Event make_event(CUevent_flags flags = CU_EVENT_DISABLE_TIMING);

inline void destroy_stream(CUstream stream) { driver().cuStreamDestroy(stream); }
using OwnedStream = Handle<CUstream, destroy_stream>;
// A non-blocking stream on the current device.
OwnedStream make_stream();

bool is_capturing(CUstream stream);
// Whether host memory is page-locked.
bool is_pinned(const void* address);

}  // namespace hasten::gpu
