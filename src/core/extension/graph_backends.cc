#include "extension/graph_backends.h"

#include <cstring>
#include <tuple>

#include "c_attributes.h"

namespace opsmith::extension {
namespace {

// Named arrays, spread over the ABI's parallel arrays. It points into the map.
struct ParameterColumns {
  explicit ParameterColumns(const Parameters& parameters) {
    for (const auto& [name, array] : parameters) {
      names.push_back(name.c_str());
      data.push_back(array.data());
      shapes.push_back(array.shape().data());
      ranks.push_back(static_cast<int>(array.shape().size()));
      dtypes.push_back(array.dtype());
      versions.push_back(array.storage()->version());
      if (array.on_gpu()) {
        throw Error("a backend is given parameters on the CPU only, and " + name + " is on a GPU");
      }
      devices.push_back("cpu");
      device_indices.push_back(0);  // as in MXNet, where all CPU devices are one to a library
    }
  }

  auto arguments() const {
    return std::tuple(names.data(), static_cast<int>(names.size()), data.data(), shapes.data(), ranks.data(),
                      dtypes.data(), versions.data(), devices.data(), device_indices.data());
  }

  std::vector<const char*> names, devices;
  std::vector<void*> data;
  std::vector<const int64_t*> shapes;
  std::vector<int> ranks, dtypes, device_indices;
  std::vector<size_t> versions;
};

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

Selector::Selector(std::shared_ptr<const Library> library, void* instance)
    : library_(std::move(library)),
      instance_(instance,
                [table = library_->table](void* selector) {
                  if (!table) return;
                  const std::lock_guard lock(extension_mutex());
                  table->destroy_selector(selector);
                }),
      message_count_(library_->entry_point<abi::Count>("_msgSize")),
      select_(library_->entry_point<abi::Select>("_partCallSelect")),
      select_input_(library_->entry_point<abi::SelectNeighbour>("_partCallSelectInput")),
      select_output_(library_->entry_point<abi::SelectNeighbour>("_partCallSelectOutput")),
      filter_(library_->entry_point<abi::Filter>("_partCallFilter")),
      reset_(library_->entry_point<abi::Reset>("_partCallReset")) {}

// These entry points return no status, so a new error message is the only sign of failure.
template <typename EntryPoint, typename... Rest>
void Selector::call(const char* callback, EntryPoint* entry_point, Rest... rest) const {
  library_->call(callback, [&] {
    const int messages_before = message_count_();
    entry_point(instance_.get(), rest...);
    return message_count_() == messages_before;
  });
}

bool Selector::select(int node) const {
  int selected = 0;
  call("Select", select_, node, &selected);
  return selected;
}

bool Selector::select_input(int node, int producer) const {
  int selected = 0;
  call("SelectInput", select_input_, node, producer, &selected);
  return selected;
}

bool Selector::select_output(int node, int consumer) const {
  int selected = 0;
  call("SelectOutput", select_output_, node, consumer, &selected);
  return selected;
}

std::vector<int> Selector::filter(std::vector<int> candidates) const {
  int* kept = nullptr;
  int count = 0;
  call("Filter", filter_, candidates.data(), static_cast<int>(candidates.size()), &kept, &count);
  std::vector<int> result(kept, kept + count);
  library_->release(kept);
  return result;
}

void Selector::reset() const { call("Reset", reset_); }

std::vector<int> Strategy::supported_ops(const std::string& json, int node_count,
                                         const Attributes& options) const {
  constexpr int kExcluded = -2;
  std::vector<int> groups(node_count, kExcluded);
  const CAttributes c(options);
  abi::SupportedOps* entry_point = library->entry_point<abi::SupportedOps>("_partCallSupportedOps");
  library->call("supportedOps", [&] {
    return entry_point(supported_ops_token, json.c_str(), node_count, groups.data(), c.keys.data(),
                       c.values.data(), c.count);
  });
  return groups;
}

Selector Strategy::create_selector(const std::string& json, const Attributes& options) const {
  void* instance = nullptr;
  const CAttributes c(options);
  abi::CreateSelector* entry_point = library->entry_point<abi::CreateSelector>("_partCallCreateSelector");
  library->call("createSelector", [&] {
    return entry_point(selector_token, json.c_str(), &instance, c.keys.data(), c.values.data(), c.count);
  });
  if (!instance) throw Error("createSelector succeeded without creating a selector");
  return Selector(library, instance);
}

std::optional<Attributes> Strategy::review(const std::string& json, int index, const Attributes& options,
                                           const Parameters& args, const Parameters& aux) const {
  int accept = 0, count = 0;
  char **keys = nullptr, **values = nullptr;
  const CAttributes c(options);
  const ParameterColumns arg_columns(args), aux_columns(aux);
  abi::Review* entry_point = library->entry_point<abi::Review>("_partCallReviewSubgraph");
  library->call("reviewSubgraph", [&] {
    const std::tuple first(review_token, json.c_str(), index, &accept, c.keys.data(), c.values.data(),
                           c.count, &keys, &values, &count);
    return std::apply(entry_point, std::tuple_cat(first, arg_columns.arguments(), aux_columns.arguments()));
  });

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
  abi::RunPass* entry_point = library->entry_point<abi::RunPass>("_passCallGraphPass");
  library->call("the pass", [&] {
    const std::tuple first(body, json.c_str(), &rewritten, c.keys.data(), c.values.data(), c.count,
                           name.c_str());
    const std::tuple last(&allocate_parameter, &allocations);
    return std::apply(entry_point,
                      std::tuple_cat(first, arg_columns.arguments(), aux_columns.arguments(), last));
  });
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
