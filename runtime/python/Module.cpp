// hlx._core: the C API with Python's arrays, exceptions and threads. hlx/_core.pyi has its types.
#include <hlx.h>

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <mutex>

namespace nb = nanobind;

namespace {

using InputArray = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using OutputArray = nb::ndarray<nb::c_contig, nb::device::cpu>;

struct Error : std::runtime_error {
  using runtime_error::runtime_error;
};

void check(hlx_status status) {
  if (status == HLX_INVALID_ARGUMENT)
    throw std::invalid_argument(hlx_last_error());
  if (status == HLX_OUT_OF_HOST_MEMORY)
    throw std::bad_alloc();
  if (status != HLX_OK)
    throw Error(hlx_last_error());
}

hlx_type typeOf(nb::dlpack::dtype given) {
  using enum nb::dlpack::dtype_code;
  constexpr std::tuple<nb::dlpack::dtype_code, int, hlx_type> kTypes[] = {
      {Float, 32, HLX_F32}, {Float, 16, HLX_F16}, {Bfloat, 16, HLX_BF16}, {Float, 64, HLX_F64}, {Int, 64, HLX_I64},
      {Int, 32, HLX_I32},   {Int, 16, HLX_I16},   {Int, 8, HLX_I8},       {UInt, 64, HLX_U64},  {UInt, 32, HLX_U32},
      {UInt, 16, HLX_U16},  {UInt, 8, HLX_U8},    {Bool, 8, HLX_BOOL}};
  for (auto [code, bits, type] : kTypes)
    if (given.code == static_cast<uint8_t>(code) && given.bits == bits && given.lanes == 1)
      return type;
  throw nb::type_error("an array must hold floats, integers or booleans");
}

struct Plan {
  explicit Plan(const std::string &path) {
    hlx_plan *opened = nullptr;
    check(hlx_plan_open(path.c_str(), &opened));
    handle.reset(opened, hlx_plan_close);
  }

  auto tensors() const {
    size_t count = 0;
    check(hlx_plan_tensor_count(handle.get(), &count));
    std::vector<std::tuple<std::string, hlx_role, hlx_type, std::vector<int64_t>>> all;
    for (size_t index = 0; index < count; ++index) {
      hlx_tensor_info info;
      check(hlx_plan_tensor_at(handle.get(), index, &info));
      all.emplace_back(info.name, info.role, info.type, std::vector(info.shape, info.shape + info.rank));
    }
    return all;
  }

  bool hasEntry(const char *entry) const {
    int found = 0;
    check(hlx_plan_has_entry(handle.get(), entry, &found));
    return found != 0;
  }

  std::shared_ptr<hlx_plan> handle;
};

/// Passes a token to Python, which also lets Ctrl-C through. An exception must not cross the C API, so it waits here.
struct TokenCallback {
  std::optional<nb::callable> &function;
  std::exception_ptr thrown;

  static int call(int32_t token, void *context) {
    auto &callback = *static_cast<TokenCallback *>(context);
    const nb::gil_scoped_acquire acquired;
    try {
      if (PyErr_CheckSignals() != 0)
        throw nb::python_error();
      return callback.function && nb::bool_((*callback.function)(token));
    } catch (...) {
      callback.thrown = std::current_exception();
      return 1;
    }
  }
};

class Session {
public:
  Session(const Plan &plan, int32_t device, const std::optional<std::string> &target, uint64_t seed,
          const std::vector<std::string> &entries, bool generates) {
    std::vector<const char *> names;
    names.reserve(entries.size());
    for (const std::string &entry : entries)
      names.push_back(entry.c_str());
    const hlx_session_options options{sizeof options, device,   target ? target->c_str() : nullptr, seed, names.data(),
                                      names.size(),   generates};
    hlx_session *opened = nullptr;
    const nb::gil_scoped_release released;
    check(hlx_session_open(plan.handle.get(), &options, &opened));
    handle.reset(opened, hlx_session_close);
  }

  /// Calls a function of the C API. Other threads run meanwhile, but wait if they use the same handle.
  template <typename Function, typename... Arguments>
  void call(Function function, Arguments... arguments) {
    const nb::gil_scoped_release released;
    const std::lock_guard lock(mutex);
    check(function(handle.get(), arguments...));
  }

  std::vector<int32_t> generate(const std::vector<int32_t> &prompt, size_t capacity, hlx_generate_options options,
                                const std::optional<std::vector<int32_t>> &endTokens,
                                std::optional<nb::callable> onToken) {
    // A null pointer, which an empty vector may give, would mean the plan's end tokens.
    constexpr int32_t kNoTokens[] = {0};
    if (endTokens) {
      options.end_tokens = endTokens->empty() ? kNoTokens : endTokens->data();
      options.end_token_count = endTokens->size();
    }
    TokenCallback callback{onToken, nullptr};
    options.on_token = TokenCallback::call;
    options.context = &callback;
    std::vector<int32_t> tokens(capacity + 1);
    size_t count = 0;
    call(hlx_session_generate, prompt.empty() ? kNoTokens : prompt.data(), prompt.size(), &options, tokens.data(),
         capacity, &count);
    if (callback.thrown)
      std::rethrow_exception(callback.thrown);
    tokens.resize(count);
    return tokens;
  }

  std::shared_ptr<hlx_session> handle;

private:
  std::mutex mutex;
};

std::vector<std::string> deviceNames() {
  size_t count = 0;
  check(hlx_device_count(&count));
  std::vector<std::string> names;
  for (size_t index = 0; index < count; ++index) {
    const char *name = nullptr;
    check(hlx_device_name(index, &name));
    names.emplace_back(name);
  }
  return names;
}

void bindSampling(nb::module_ &module) {
  using Options = hlx_generate_options;
  nb::class_<Options>(module, "Sampling")
      .def("__init__", [](Options *options) { new (options) Options HLX_GENERATE_OPTIONS_INIT; })
      .def_rw("temperature", &Options::temperature)
      .def_rw("top_k", &Options::top_k)
      .def_rw("top_p", &Options::top_p)
      .def_rw("min_p", &Options::min_p)
      .def_rw("repetition_penalty", &Options::repetition_penalty)
      .def_rw("presence_penalty", &Options::presence_penalty)
      .def_rw("frequency_penalty", &Options::frequency_penalty)
      .def_rw("seed", &Options::seed);
}

void bindSession(nb::module_ &module) {
  using Text = const std::string &;
  nb::class_<Session>(module, "Session")
      .def(nb::init<const Plan &, int32_t, const std::optional<std::string> &, uint64_t,
                    const std::vector<std::string> &, bool>(),
           nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg())
      .def("device", [](const Session &self) { return hlx_session_device_name(self.handle.get()); })
      .def("target", [](const Session &self) { return hlx_session_target(self.handle.get()); })
      .def("set",
           [](Session &self, hlx_role role, Text name, const InputArray &array) {
             self.call(hlx_session_set, role, name.c_str(), typeOf(array.dtype()), array.data(), array.size());
           })
      .def("get",
           [](Session &self, hlx_role role, Text name, const OutputArray &array) {
             self.call(hlx_session_get, role, name.c_str(), typeOf(array.dtype()), array.data(), array.size());
           })
      .def("run", [](Session &self, Text entry) { self.call(hlx_session_run, entry.c_str()); })
      .def("configure",
           [](Session &self, Text name, Text value) { self.call(hlx_session_configure, name.c_str(), value.c_str()); })
      .def("learning_rate",
           [](Session &self) {
             float rate = 0;
             self.call(hlx_session_learning_rate, &rate);
             return rate;
           })
      .def("train_step",
           [](Session &self, float rate) {
             float loss = 0;
             self.call(hlx_session_train_step, rate, &loss);
             return loss;
           })
      .def("generate", &Session::generate, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none())
      .def("load_weights", [](Session &self, Text path) { self.call(hlx_session_load_weights, path.c_str()); })
      .def("save_weights", [](Session &self, Text path) { self.call(hlx_session_save_weights, path.c_str()); });
}

} // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares the parameter.
NB_MODULE(_core, module) {
  const nb::exception<Error> error(module, "Error", PyExc_RuntimeError);
  module.def("version", hlx_version).def("devices", deviceNames);
  nb::class_<Plan>(module, "Plan")
      .def(nb::init<const std::string &>())
      .def("tensors", &Plan::tensors)
      .def("has_entry", &Plan::hasEntry);
  bindSampling(module);
  bindSession(module);
}
