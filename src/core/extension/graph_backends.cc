#include "extension/graph_backends.h"

#include <cstring>
#include <tuple>

#include "c_attributes.h"
#include "extension/compute_call.h"

namespace opsmith::extension {
namespace {

// Named arrays, spread over the ABI's parallel arrays. It points into the map.
struct ParameterColumns {
  explicit ParameterColumns(const Parameters& parameters) {
    std::vector<Array> arrays;
    for (const auto& [name, array] : parameters) {
      if (array.on_gpu())
        throw Error("a backend is given parameters on the CPU only, and ", name, " is on a GPU");
      names.push_back(name.c_str());
      arrays.push_back(array);
    }
    columns.emplace(arrays, false);
  }

  auto arguments() const {
    return std::tuple(names.data(), columns->count, columns->data, columns->shapes, columns->ranks,
                      columns->dtypes, columns->versions, columns->devices, columns->device_indices);
  }

  std::vector<const char*> names;
  std::optional<TensorColumns> columns;
};

// Calls the entry point of this name. Its arguments come in groups, each a tuple.
template <typename EntryPoint, typename... Groups>
void call(const Library& library, const char* callback, const char* name, Groups... groups) {
  EntryPoint* entry_point = library.entry_point<EntryPoint>(name);
  library.call(callback, [&] { return std::apply(entry_point, std::tuple_cat(groups...)); });
}

// Copies a string that the library allocated, and gives it back.
std::string take_text(const Library& library, char* text) {
  std::string copy = text ? text : "";
  library.release(text);
  return copy;
}

struct Allocations {
  Pass::Result result;
  std::vector<Array> all;  // a pass that uses a name twice may still write to the first array
};

// This throws through the library: the ABI has no other way to refuse.
void allocate_parameter(const void* context, const int64_t* dims, int rank, const char* device,
                        int device_index, int dtype, const char* name, int is_argument, void** data) {
  const std::string what = std::string("the new parameter '") + name + "'";
  if (std::strcmp(device, "cpu") != 0) throw Error(what + " must be on the CPU, not on " + device);
  if (!common::hasDType(dtype)) throw Error(what + " has no valid dtype: " + std::to_string(dtype));
  const Array array = Array::allocate({Dims(dims, dims + rank), dtype}, std::max(device_index, 0));
  std::memset(array.data(), 0, array.bytes());

  auto& allocations = *static_cast<Allocations*>(const_cast<void*>(context));
  allocations.all.push_back(array);
  (is_argument ? allocations.result.new_args : allocations.result.new_aux)[name] = array;
  *data = array.data();
}

Strategy read_strategy(const std::shared_ptr<const Library>& library, int partitioner, int index) {
  Strategy strategy;
  const char *name = nullptr, *subgraph_op = nullptr;
  abi::GetStrategy* get_strategy = library->entry_point<abi::GetStrategy>("_partRegGet");
  library->call("the registration", [&] {
    get_strategy(partitioner, index, &name, &strategy.supported_ops_token, &strategy.selector_token,
                 &strategy.review_token, &subgraph_op);
    return name && subgraph_op;
  });
  strategy.library = library;
  strategy.name = name;
  strategy.subgraph_op = subgraph_op;
  if (!strategy.supported_ops_token && !strategy.selector_token) {
    throw Error("its strategy " + strategy.name +
                " was registered without setSupportedOps or setCreateSelector");
  }
  return strategy;
}

}  // namespace

// The ABI has no call that frees a selector, but our header's table has.
Selector::~Selector() {
  if (!library_->table) return;
  const std::lock_guard lock(*extension_mutex);
  library_->table->destroy_selector(instance_);
}

std::vector<int> Selector::filter(std::vector<int> candidates) const {
  int* kept = nullptr;
  int count = 0;
  call("Filter", filter_, candidates.data(), static_cast<int>(candidates.size()), &kept, &count);
  std::vector<int> result(kept, kept + count);
  library_->release(kept);
  return result;
}

std::vector<int> Strategy::supported_ops(const std::string& json, int node_count,
                                         const Attributes& options) const {
  constexpr int kExcluded = -2;
  std::vector<int> groups(node_count, kExcluded);
  const CAttributes c(options);
  call<abi::SupportedOps>(*library, "supportedOps", "_partCallSupportedOps",
                          std::tuple(supported_ops_token, json.c_str(), node_count, groups.data(),
                                     c.keys.data(), c.values.data(), c.count));
  return groups;
}

std::unique_ptr<Selector> Strategy::create_selector(const std::string& json,
                                                    const Attributes& options) const {
  void* instance = nullptr;
  const CAttributes c(options);
  call<abi::CreateSelector>(
      *library, "createSelector", "_partCallCreateSelector",
      std::tuple(selector_token, json.c_str(), &instance, c.keys.data(), c.values.data(), c.count));
  if (!instance) throw Error("createSelector succeeded without creating a selector");
  return std::make_unique<Selector>(library, instance);
}

std::optional<Attributes> Strategy::review(const std::string& json, int index, const Attributes& options,
                                           const Parameters& args, const Parameters& aux) const {
  int accept = 0, count = 0;
  char **keys = nullptr, **values = nullptr;
  const CAttributes c(options);
  call<abi::Review>(*library, "reviewSubgraph", "_partCallReviewSubgraph",
                    std::tuple(review_token, json.c_str(), index, &accept, c.keys.data(), c.values.data(),
                               c.count, &keys, &values, &count),
                    ParameterColumns(args).arguments(), ParameterColumns(aux).arguments());

  Attributes attributes;
  for (int i = 0; i < count; ++i) attributes[take_text(*library, keys[i])] = take_text(*library, values[i]);
  library->release(keys);
  library->release(values);
  return accept ? std::optional(attributes) : std::nullopt;
}

Pass::Result Pass::run(const std::string& json, const Attributes& options, const Parameters& args,
                       const Parameters& aux) const {
  char* rewritten = nullptr;
  Allocations allocations;
  const CAttributes c(options);
  const ParameterColumns arg_columns(args), aux_columns(aux);
  // The pass gets the arrays' own memory, and nothing says whether it writes there.
  for (const Parameters* parameters : {&args, &aux}) {
    for (const auto& [_, array] : *parameters) array.storage()->mark_written();
  }
  call<abi::RunPass>(
      *library, "the pass", "_passCallGraphPass",
      std::tuple(body, json.c_str(), &rewritten, c.keys.data(), c.values.data(), c.count, name.c_str()),
      arg_columns.arguments(), aux_columns.arguments(), std::tuple(&allocate_parameter, &allocations));
  allocations.result.json = take_text(*library, rewritten);
  return std::move(allocations.result);
}

std::vector<Partitioner> read_partitioners(const std::shared_ptr<const Library>& library) {
  std::vector<Partitioner> partitioners(library->entry_point<abi::Count>("_partRegSize")());
  for (int index = 0; index < static_cast<int>(partitioners.size()); ++index) {
    Partitioner& partitioner = partitioners[index];
    const char* name = nullptr;
    int count = 0;
    abi::CountStrategies* count_strategies = library->entry_point<abi::CountStrategies>("_partRegGetCount");
    library->call("the registration", [&] {
      count = count_strategies(index, &name);
      return name != nullptr;
    });
    partitioner.name = name;
    if (count < 1) throw Error("its partitioner " + partitioner.name + " was registered without addStrategy");
    for (int i = 0; i < count; ++i) partitioner.strategies.push_back(read_strategy(library, index, i));
  }
  return partitioners;
}

std::vector<Pass> read_passes(const std::shared_ptr<const Library>& library) {
  std::vector<Pass> passes(library->entry_point<abi::Count>("_passRegSize")());
  for (int index = 0; index < static_cast<int>(passes.size()); ++index) {
    Pass& pass = passes[index];
    const char* name = nullptr;
    abi::GetPass* get_pass = library->entry_point<abi::GetPass>("_passRegGet");
    library->call("the registration", [&] {
      get_pass(index, &pass.body, &name);
      return name != nullptr;
    });
    pass.library = library;
    pass.name = name;
    if (!pass.body) throw Error("its pass " + pass.name + " was registered without setBody");
  }
  return passes;
}

}  // namespace opsmith::extension
