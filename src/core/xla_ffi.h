// The part of XLA's foreign function interface that one handler needs. It is a C interface with a stable
// layout, so declaring it here spares us JAX's headers when we build, and users a compiler when they run.
// The layouts are those of xla/ffi/api/c_api.h. A struct that XLA owns may go on past its last field here.
#pragma once

#include <cstddef>
#include <cstdint>

namespace opsmith::xla {

constexpr int kMajorVersion = 0, kMinorVersion = 3;
constexpr int kMetadataQuery = 1;    // Extension::type
constexpr int kStringAttribute = 4;  // Attributes::types
constexpr int kUnknownError = 2;     // ErrorRequest::code
constexpr int kToken = 17;           // Buffer::data_type

// Most structs start with their own size and a list of optional extras, which is how the interface grows.
struct Extension {
  size_t size;
  int type;
  Extension* next;
};

struct Version {
  size_t size;
  Extension* extensions;
  int major_version, minor_version;
};

struct Metadata {
  size_t size;
  Version version;
  uint32_t traits;
  int64_t state_type;
};

struct MetadataQuery {
  Extension extension;
  Metadata* answer;
};

struct Failure;  // opaque; XLA frees the one that a handler returns

struct ErrorRequest {
  size_t size;
  Extension* extensions;
  const char* message;
  int code;
};

struct Api {
  size_t size;
  Extension* extensions;
  Version version;
  const void* internal;
  Failure* (*create_error)(ErrorRequest*);
};

// Compact and row-major, unless the call asked for another layout.
struct Buffer {
  size_t size;
  Extension* extensions;
  int data_type;
  void* data;
  int64_t rank;
  int64_t* shape;
};

struct Buffers {
  size_t size;
  Extension* extensions;
  int64_t count;
  int* types;
  Buffer** items;
};

struct Text {
  const char* data;  // not terminated
  size_t length;
};

struct Attributes {
  size_t size;
  Extension* extensions;
  int64_t count;
  int* types;
  Text** names;
  void** values;
};

struct CallFrame {
  size_t size;
  Extension* extensions;
  const Api* api;
  void* context;
  int stage;
  Buffers arguments, results;
  Attributes attributes;
};

}  // namespace opsmith::xla
