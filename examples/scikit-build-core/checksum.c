/* A loop that the compiler turns into the widest vector instructions that it is allowed. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

static PyObject *of(PyObject *module, PyObject *arguments) {
  const unsigned char *data;
  Py_ssize_t size;
  if (!PyArg_ParseTuple(arguments, "y#", &data, &size)) return NULL;
  unsigned sum = 0;
  for (Py_ssize_t i = 0; i < size; i++) sum += data[i] * data[i];
  return PyLong_FromUnsignedLong(sum);
}

static PyMethodDef methods[] = {{"of", of, METH_VARARGS, "The sum of the bytes' squares."}, {NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "checksum", NULL, 0, methods};

PyMODINIT_FUNC PyInit_checksum(void) { return PyModuleDef_Init(&definition); }
