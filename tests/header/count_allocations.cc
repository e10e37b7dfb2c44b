// A program that calls an operator's forward repeatedly, and prints how often each call allocated.
#include "mxnet/lib_api.h"

using namespace mxnet::ext;

static int allocations = 0;

void* operator new(size_t bytes) {
  ++allocations;
  return malloc(bytes);
}
void operator delete(void* memory) noexcept { free(memory); }
void operator delete(void* memory, size_t) noexcept { free(memory); }

REGISTER_OP(fill).input("data").floatAttr("an_attribute_with_a_long_name", 0, "").forward([](auto call) {
  for (float& element : call.output(0)) element = call.floatAttr("an_attribute_with_a_long_name");
});

int main() {
  const char* name;
  const char** device_names;
  int ignored;
  fcomp_t *forwards, *backwards;
  createOpState_t* states;
  parseAttrs_t parse;
  inferType_t infer_type;
  inferShape_t infer_shape;
  mutateInputs_t mutate;
  _opRegGet(0, &name, &ignored, &device_names, &forwards, &ignored, &device_names, &backwards, &ignored,
            &device_names, &states, &ignored, &parse, &infer_type, &infer_type, &infer_shape, &mutate);

  const char* key = "an_attribute_with_a_long_name";
  const char* value = "1.5";
  const char* device = "cpu";
  float elements[16] = {};
  void* data = elements;
  const int64_t length = 16;
  const int64_t* shape = &length;
  int rank = 1;
  int zero = 0;
  size_t version = 0;
  for (int call = 0; call < 3; ++call) {
    const int before = allocations;
    _opCallFCompute(forwards[0], &key, &value, 1, &shape, &rank, &data, &zero, &version, &device, &zero, 1,
                    &shape, &rank, &data, &zero, &version, &device, &zero, 1, nullptr, nullptr, nullptr,
                    nullptr, nullptr, nullptr, nullptr, &zero, &zero, nullptr, nullptr, nullptr, nullptr,
                    nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
    std::cout << allocations - before << ' ';
  }
  return elements[15] == 1.5f ? 0 : 1;
}
