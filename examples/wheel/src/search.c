#define PY_SSIZE_T_CLEAN
#include <Python.h>

#if defined(__AVX512F__)
#define BUILT_FOR "AVX-512"
#elif defined(__AVX2__)
#define BUILT_FOR "AVX2"
#else
#define BUILT_FOR "SSE"
#endif

static long long distance(const unsigned char *a, const unsigned char *b, Py_ssize_t size) {
    long long sum = 0;
    for (Py_ssize_t i = 0; i < size; i++) sum += (a[i] - b[i]) * (a[i] - b[i]);
    return sum;
}

static PyObject *find(PyObject *module, PyObject *arguments) {
    const unsigned char *rows, *query;
    Py_ssize_t total, width, best = 0;
    if (!PyArg_ParseTuple(arguments, "y#y#", &rows, &total, &query, &width)) return NULL;
    if (!width || !total || total % width)
        return PyErr_Format(PyExc_ValueError, "the rows must be as wide as the query");
    long long least = LLONG_MAX;
    for (Py_ssize_t row = 0; row < total / width; row++) {
        long long found = distance(rows + row * width, query, width);
        if (found < least) least = found, best = row;
    }
    return PyLong_FromSsize_t(best);
}

static PyObject *built_for(PyObject *module, PyObject *unused) {
    return PyUnicode_FromString(BUILT_FOR);
}

static PyMethodDef methods[] = {
    {"find", find, METH_VARARGS, "find(rows, query): the number of the row nearest to the query."},
    {"built_for", built_for, METH_NOARGS, "The vector instructions that this build may use."},
    {NULL},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "nearest._search", "Nearest neighbours by brute force.", 0, methods,
};

PyMODINIT_FUNC PyInit__search(void) { return PyModuleDef_Init(&definition); }
