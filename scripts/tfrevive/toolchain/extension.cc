// A Python extension of the kind that TensorFlow has dozens of. total() adds up a sequence, through
// numpy's C interface when that is there.
#include <Python.h>
#ifdef WITH_NUMPY
#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>
#include <numpy/ufuncobject.h>
#endif

static PyObject* Total(PyObject*, PyObject* values) {
  double total = 0;
#ifdef WITH_NUMPY
  PyObject* held = PyArray_FROMANY(values, NPY_DOUBLE, 1, 1, NPY_ARRAY_CARRAY);
  if (!held) return nullptr;
  auto* array = reinterpret_cast<PyArrayObject*>(held);
  for (npy_intp i = 0; i < PyArray_SIZE(array); ++i) {
    total += static_cast<double*>(PyArray_DATA(array))[i];
  }
#else
  PyObject* held = PySequence_List(values);
  if (!held) return nullptr;
  for (Py_ssize_t i = 0; i < PyList_Size(held); ++i) {
    total += PyFloat_AsDouble(PyList_GetItem(held, i));
  }
#endif
  Py_DECREF(held);
  return PyFloat_FromDouble(total);
}

static PyMethodDef methods[] = {{"total", Total, METH_O, nullptr}, {nullptr, nullptr, 0, nullptr}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "extension", nullptr, -1, methods};

extern "C" __attribute__((visibility("default"))) PyObject* PyInit_extension() {
#ifdef WITH_NUMPY
  import_array();
#endif
  PyObject* module = PyModule_Create(&definition);
  if (module) PyModule_AddStringConstant(module, "headers", PY_VERSION);
  return module;
}
