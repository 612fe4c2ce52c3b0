// Defines the module headrace._native and translates its exceptions. _native.pyi describes it.
#include <nanobind/ndarray.h>

#include "native.hpp"

namespace headrace::python {
namespace {

// An array shared through DLPack, on any device, which stays allocated while this object lives.
struct DlpackArray {
  nb::ndarray<nb::ro> array;
};

nb::object numbers_of(const std::int64_t* numbers, std::size_t count) {
  nb::list list;
  for (const std::int64_t number : std::span(numbers, count)) list.append(number);
  return nb::tuple(list);
}

void bind_dlpack_array(nb::module_& module) {
  nb::class_<DlpackArray>(module, "DlpackArray")
      .def(nb::init<nb::ndarray<nb::ro>>(), nb::arg("source").noconvert())
      .def("layout", [](const DlpackArray& self) {
        const auto& array = self.array;
        return nb::make_tuple(reinterpret_cast<std::uintptr_t>(array.data()), array.dtype().code,
                              array.dtype().bits * array.dtype().lanes,
                              numbers_of(array.shape_ptr(), array.ndim()),
                              numbers_of(array.stride_ptr(), array.ndim()));
      });
}

// A message may quote a file's bytes, which need not be UTF-8.
nb::object text_of(const std::string& text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal(decoded);
}

void translate(const std::exception_ptr& thrown, void* errors) {
  const nb::handle module(static_cast<PyObject*>(errors));
  try {
    std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    const nb::object raised = module.attr("InputError")(text_of(error.what()));
    raised.attr("node") = text_of(error.node());
    raised.attr("setting") = text_of(error.setting());
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  } catch (const Error& error) {
    PyErr_SetObject(module.attr("Error").ptr(), text_of(error.what()).ptr());
  }
}

}  // namespace
}  // namespace headrace::python

NB_MODULE(_native, module) {
  using namespace headrace::python;
  // A daemon thread may hold objects until the process ends.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate,
                                    nb::module_::import_("headrace._errors").release().ptr());
  module.attr("version") = HEADRACE_VERSION;
  bind_dlpack_array(module);
  bind_pipeline(module);
  bind_run(module);
  bind_ends(module);
  bind_batch(module);
  bind_gpu_arrays(module);
  bind_searches(module);
  bind_recording(module);
}
