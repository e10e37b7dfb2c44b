// The types of DLPack 0.2, unless a real dlpack.h came first. DLTensor's layout is the same in every version.
#pragma once

#include <stddef.h>
#include <stdint.h>

#if !defined(DLPACK_VERSION) && !defined(DLPACK_MAJOR_VERSION)
#define DLPACK_DLPACK_H_  // The real header's guard: including it later does no harm.
#define DLPACK_VERSION 020
#define DLPACK_EXTERN_C extern "C"
#define DLPACK_DLL

enum DLDeviceType {
  kDLCPU = 1,
  kDLGPU = 2,
  kDLCPUPinned = 3,
  kDLOpenCL = 4,
  kDLVulkan = 7,
  kDLMetal = 8,
  kDLVPI = 9,
  kDLROCM = 10,
  kDLExtDev = 12
};

enum DLDataTypeCode { kDLInt = 0, kDLUInt = 1, kDLFloat = 2 };

struct DLContext {
  DLDeviceType device_type;
  int device_id;
};

struct DLDataType {
  uint8_t code;  // A DLDataTypeCode.
  uint8_t bits;
  uint16_t lanes;
};

struct DLTensor {
  void* data;
  DLContext ctx;
  int ndim;
  DLDataType dtype;
  int64_t* shape;
  int64_t* strides;  // In elements; null for a compact row-major array.
  uint64_t byte_offset;
};

struct DLManagedTensor {
  DLTensor dl_tensor;
  void* manager_ctx;
  void (*deleter)(DLManagedTensor*);
};
#endif
