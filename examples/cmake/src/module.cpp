#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "engine.h"

namespace {

transfer::Engine engine(1);

size_t register_buffer(const Py_buffer &buffer) {
  return engine.register_region({static_cast<uint8_t *>(buffer.buf), size_t(buffer.len)});
}

PyObject *write_buffer(PyObject *, PyObject *arguments) {
  Py_buffer source, target;
  if (!PyArg_ParseTuple(arguments, "y*w*", &source, &target)) return nullptr;
  engine.post_write(register_buffer(source), register_buffer(target));
  const auto done = engine.poll();
  engine.deregister_regions();
  PyBuffer_Release(&source);
  PyBuffer_Release(&target);
  if (!done) return PyErr_Format(PyExc_ValueError, "the target is smaller than the source");
  return Py_BuildValue("nI", Py_ssize_t(done->bytes), done->checksum);
}

PyMethodDef methods[] = {
    {"write", write_buffer, METH_VARARGS, "write(source, target) -> (bytes, checksum)"},
    {},
};

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "transfer", "RDMA-style transfers.", -1, methods};

}  // namespace

PyMODINIT_FUNC PyInit_transfer() { return PyModule_Create(&definition); }
