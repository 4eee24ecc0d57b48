"""A Python extension is a shared library."""

def pybind_extension(name, **attributes):
    native.cc_binary(name = name + ".so", linkshared = 1, **attributes)
    native.py_library(name = name, data = [name + ".so"])
