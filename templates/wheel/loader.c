/* Made by `archflags wheel`. It stands at a binary's path and opens the best build of it.
   It needs no Python headers, so one source serves every version and the stable ABI. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

{{ cpu }}
/* glibc 2.34 gave these new versions, which would raise the wheel's manylinux tag. */
#ifdef __GLIBC__
{% for function in ("dlopen", "dlsym", "dlerror", "dladdr") %}
__asm__(".symver {{ function }}, {{ function }}@GLIBC_2.2.5");
{% endfor %}
#endif

/* Weak, since a process without Python may open the file for its C functions. */
#define ARCHFLAGS_PYTHON extern __attribute__((weak))
ARCHFLAGS_PYTHON void *PyExc_ImportError;
ARCHFLAGS_PYTHON void *PyErr_Format(void *, const char *, ...), *PyErr_Occurred(void);
ARCHFLAGS_PYTHON void *PySys_GetObject(const char *), *PyObject_CallObject(void *, void *);
ARCHFLAGS_PYTHON void PyErr_Clear(void), Py_DecRef(void *);
ARCHFLAGS_PYTHON long PyLong_AsLong(void *);
ARCHFLAGS_PYTHON int Py_IsInitialized(void);

static const char *const archflags_files[] = {
{% for file in files %}
    {{ c_string(file) }},
{% endfor %}
};
static void *archflags_library;
static char archflags_error[2048];

{% if forwarded %}
ARCHFLAGS_PLAIN void archflags_abort(void) {
    fprintf(stderr, "%s\n", archflags_error);
    abort();
}

/* Others find the binary's C symbols here: each is a jump, or for data an IFUNC, via a slot. */
static const char archflags_symbols[] =
{% for symbol in forwarded %}
    "{{ symbol.name }}\0"
{% endfor %}
    "";
__attribute__((used, visibility("hidden"))) void *archflags_slots[{{ forwarded|length }}];
#define ARCHFLAGS_FORWARD(name, type, code)                                           \
    __asm__(".pushsection .text\n.globl \"" name "\"\n.type \"" name "\", @" type "\n\"" \
            name "\": .byte 0xf3, 0x0f, 0x1e, 0xfa # endbr64\n" code "\n.popsection");
{% for symbol in forwarded %}
{% set slot = "archflags_slots+%d(%%rip)" % (8 * loop.index0) %}
{% if symbol.is_data %}
ARCHFLAGS_FORWARD("{{ symbol.name }}", "gnu_indirect_function", "mov {{ slot }}, %rax; ret")
{% else %}
ARCHFLAGS_FORWARD("{{ symbol.name }}", "function", "jmp *{{ slot }}")
{% endif %}
{% endfor %}

ARCHFLAGS_PLAIN void archflags_fill_slots(void *library) {
    void **slot = archflags_slots;
    for (const char *name = archflags_symbols; *name; name += strlen(name) + 1) {
        void *found = library ? dlsym(library, name) : NULL;
        *slot++ = found ? found : (void *)archflags_abort;
    }
}

{% endif %}
{% if rivals %}
/* Whether a file in the process is another tier's build of one that this binary shares. */
ARCHFLAGS_PLAIN int archflags_is_rival(struct dl_phdr_info *loaded, size_t size, void *tier) {
    static const struct { const char *file, *used_by_tier; } builds[] = {
{% for file, used in rivals.items() %}
        { {{ c_string(file) }}, "{{ used }}" },
{% endfor %}
    };
    const char *slash = strrchr(loaded->dlpi_name, '/');
    for (size_t i = 0; slash && i < sizeof builds / sizeof *builds; i++)
        if (builds[i].used_by_tier[*(int *)tier] == '0' && !strcmp(slash + 1, builds[i].file))
            return 1;
    return 0;
}

{% endif %}
/* sys.getdlopenflags(), if this thread is Python's. The check is outside the stable ABI. */
ARCHFLAGS_PLAIN int archflags_dlopen_flags(void) {
    int (*holds_gil)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "PyGILState_Check");
    if (!holds_gil || !Py_IsInitialized() || !holds_gil() || PyErr_Occurred()) return RTLD_NOW;
    void *getter = PySys_GetObject("getdlopenflags");
    void *answer = getter ? PyObject_CallObject(getter, NULL) : NULL;
    long flags = answer ? PyLong_AsLong(answer) : -1;
    Py_DecRef(answer);
    PyErr_Clear();
    return flags < 0 ? RTLD_NOW : (int)flags;
}

ARCHFLAGS_PLAIN void *archflags_open(void) {
    int tier = archflags_best_tier();
    if (tier < 0) {
        char missing[ARCHFLAGS_MISSING_SIZE];
        archflags_missing(missing);
        snprintf(archflags_error, sizeof archflags_error,
                 "%s was built for {{ baseline }}, and this CPU lacks %s. In a virtual machine, "
                 "the hypervisor may be hiding them: pass the host's CPU through.",
                 {{ c_string(module) }}, missing);
        return NULL;
    }
{% if rivals %}
    /* The baseline asks for libraries by their plain names, and so gets the loaded copy. */
    if (dl_iterate_phdr(archflags_is_rival, &tier)) tier = {{ files|length - 1 }};
{% endif %}
    Dl_info self;
    dladdr(archflags_files, &self);
    const char *slash = strrchr(self.dli_fname, '/');
    int folder = slash ? (int)(slash - self.dli_fname) + 1 : 0;
    char path[folder + strlen(archflags_files[tier]) + 1];
    snprintf(path, sizeof path, "%.*s%s", folder, self.dli_fname, archflags_files[tier]);
    void *library = dlopen(path, archflags_dlopen_flags(){{ " | RTLD_GLOBAL" if lends }});
    if (!library) snprintf(archflags_error, sizeof archflags_error, "%s", dlerror());
    return library;
}

/* At load, not at import: ctypes and its like expect the binary's own initialisers to run. */
__attribute__((constructor)) ARCHFLAGS_PLAIN void archflags_load(void) {
    void *library = archflags_open();
{% if forwarded %}
    archflags_fill_slots(library);
{% endif %}
    archflags_library = library;
}
{% if hooks %}

ARCHFLAGS_PLAIN void *archflags_call_hook(const char *name) {
    /* A program may mend the cause of an ImportError, and import again. */
{% if forwarded|selectattr("is_data")|list %}
    /* Not once this file is global: the build would bind its data to the unfilled slots. */
    if (!archflags_library && !(archflags_dlopen_flags() & RTLD_GLOBAL)) archflags_load();
{% else %}
    if (!archflags_library) archflags_load();
{% endif %}
    void *hook = archflags_library ? dlsym(archflags_library, name) : NULL;
    if (hook) return ((void *(*)(void))hook)();
    const char *cause = archflags_library ? dlerror() : archflags_error;
    if (PyErr_Format) return PyErr_Format(PyExc_ImportError, "%s", cause);
    fprintf(stderr, "%s\n", cause);
    return NULL;
}

{% for hook in hooks %}
void *{{ hook }}(void) { return archflags_call_hook("{{ hook }}"); }
{% endfor %}
{% endif %}
