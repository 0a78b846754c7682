/* The selector that stands at a library's path.

   To the linker and the dynamic loader it is the library: it has the same name, dependencies and
   symbols, but each symbol is a placeholder. Its constructor opens the best build, points every
   reference to a placeholder at the build's own definition, and then runs the build's
   constructors. From there on, calls and data take no detour. */
void *dlopen(const char *, int), *dlsym(void *, const char *);
char *dlerror(void);
int dlinfo(void *, int, void *);
word getauxval(word) __attribute__((weak));
enum { RTLD_LAZY = 1, RTLD_NOW, RTLD_DEEPBIND = 8, RTLD_DI_LINKMAP = 2 };

/* The tables of library.s. An export's number is its place among the functions and then the data. */
typedef struct { unsigned symbol, name; } Definition;
typedef struct { unsigned symbol, lookup; } Borrowing;
typedef struct { word value; unsigned kind, name; } Lookup;
enum { ADDRESS, CALL, THREAD_LOCAL, STUB_SIZE = 16 };
extern HIDDEN const struct {
  word tree;
  unsigned functions, exports, lookups, stops_at_load;
} archflags_facts;
extern HIDDEN const char archflags_stubs[], archflags_lookup_names[];
extern HIDDEN char archflags_data[], archflags_data_end[];
extern HIDDEN const unsigned archflags_data_offsets[][2], archflags_borrowing_starts[];
extern HIDDEN const Definition archflags_definitions[];
extern HIDDEN const Borrowing archflags_borrowings[];
extern HIDDEN const volatile Lookup archflags_lookups[];
extern HIDDEN word archflags_addresses[];

/* What the selectors in a process know of each other. A note of each holds the address of its own. */
typedef struct Peer {
  word tree;
  int tier_plus_one, has_failed;
  const char *message, *data, *data_end;
  void (*prepare)(void), (*start)(void);
  /* The thread that is preparing it, and the selectors whose constructors ran meanwhile. */
  word busy_thread;
  struct Peer *waiting;
} Peer;
STATIC void prepare(void), start(void);
__attribute__((used, section(".archflags.peer"))) static Peer me = {
    0, 0, 0, message, archflags_data, archflags_data_end, prepare, start, 0, 0};

static enum { NEW, OPENING, PREPARED, STARTED, FAILED } state;
static Loaded selector, build;
static void *handle;
static struct { int count; char **values, **environment; } arguments;

/* ---- Other selectors */

typedef struct { int (*suits)(const Peer *); Peer *found; } Search;

STATIC int search_notes(const Loaded *file, word size, void *context) {
  Search *search = context;
  for (const Segment *part = file->segments; part < file->segments + file->count; part++) {
    word at = file->base + part->address, end = at + part->size;
    if (part->type != PT_NOTE || part->align > 4 || !segment_at(file, PT_LOAD, at)) continue;
    while (at + 12 <= end) {
      const unsigned *note = (const unsigned *)at;
      at += 12 + ((note[0] + 3UL) & -4) + ((note[1] + 3UL) & -4);
      if (at > end || note[0] != sizeof "archflags" || note[2] != ARCHFLAGS_PEER_NOTE) continue;
      if (!archflags_spells((const char *)(note + 3), "archflags")) continue;
      Peer *peer = (Peer *)(file->base + note[6] + ((word)note[7] << 32));
      if (peer != &me && search->suits(peer)) return (search->found = peer) != 0;
    }
  }
  return 0;
}

STATIC Peer *find_peer(int (*suits)(const Peer *)) {
  Search search = {suits, 0};
  dl_iterate_phdr(search_notes, &search);
  return search.found;
}

STATIC word this_thread(void) {
  word pointer;
  __asm__("mov %%fs:0, %0" : "=r"(pointer));
  return pointer;
}

STATIC int is_busy(const Peer *peer) { return peer->busy_thread == this_thread(); }
STATIC int has_chosen(const Peer *peer) { return peer->tree == me.tree && peer->tier_plus_one; }
STATIC int has_failed(const Peer *peer) { return peer->tree == me.tree && peer->has_failed; }

/* Whether this library's data is overridden by a placeholder of one that is not prepared yet. */
STATIC int lends_placeholder(const Peer *peer) {
  for (unsigned i = 0; !peer->tier_plus_one && i < archflags_facts.lookups; i++)
    if (archflags_lookups[i].value - (word)peer->data < (word)(peer->data_end - peer->data))
      return 1;
  return 0;
}

/* ---- Choosing and opening the build */

/* The tier through whose link a program's selector started this process, or -1. */
STATIC int tier_of_program(void) {
  const char *path = getauxval ? (const char *)getauxval(AT_EXECFN) : 0;
  for (int tier = 0; path && tier < ARCHFLAGS_TIER_COUNT; tier++) {
    const char *folder = nth(archflags_link_folders, tier);
    word left = length(folder), end = folder_length(path);
    while (left && end && folder[left - 1] == path[end - 1]) left--, end--;
    if (left) continue;
    /* The program may be another tree's, whose tier of that name has other features. */
    int has[ARCHFLAGS_FEATURE_COUNT];
    archflags_detect(has);
    for (int i = 0; i < ARCHFLAGS_FEATURE_COUNT; i++)
      if (!has[i] && archflags_features[i].tiers >> tier & 1) return -1;
    return tier;
  }
  return -1;
}

/* A process gets one tier of a tree, even if it changes ARCHFLAGS_TIER on the way. */
STATIC int choose_tier(void) {
  const Peer *earlier = find_peer(has_chosen);
  int tier = earlier ? earlier->tier_plus_one - 1 : tier_of_program();
  return tier < 0 ? archflags_best_tier() : tier;
}

#ifdef ARCHFLAGS_EXTENSION
/* Weak, since a process without Python may open the file for its C functions. No header is
   needed, so one source serves every version and the stable ABI. */
#define PYTHON extern __attribute__((weak))
PYTHON void *PyExc_ImportError, *PyErr_Format(void *, const char *, ...), *PyErr_Occurred(void);
PYTHON void *PySys_GetObject(const char *), *PyObject_CallObject(void *, void *);
PYTHON void PyErr_Clear(void), Py_DecRef(void *);
PYTHON long PyLong_AsLong(void *);
PYTHON int Py_IsInitialized(void);

/* From sys.getdlopenflags(), if this thread is Python's. That check is outside the stable ABI. */
STATIC int open_mode(void) {
  int (*holds_gil)(void) = (int (*)(void))dlsym(0, "PyGILState_Check");
  if (!holds_gil || !Py_IsInitialized() || !holds_gil() || PyErr_Occurred()) return RTLD_LAZY;
  void *getter = PySys_GetObject("getdlopenflags");
  void *answer = getter ? PyObject_CallObject(getter, 0) : 0;
  long flags = answer ? PyLong_AsLong(answer) : -1;
  Py_DecRef(answer);
  PyErr_Clear();
  return flags < 0 ? RTLD_NOW : (int)(flags & RTLD_NOW ? RTLD_NOW : RTLD_LAZY) | (flags & RTLD_DEEPBIND);
}

STATIC void *fail_import(void) {
  if (!PyErr_Format) stop(CANNOT_RUN);
  return PyErr_Format(PyExc_ImportError, "%s", message);
}
#else
STATIC int open_mode(void) { return RTLD_LAZY; }
#endif

STATIC int open_build(int tier) {
  char path[LONGEST_PATH];
  /* Beside the file itself; or else beside the link, where each file is linked into a store. */
  for (int follow = 1; follow >= 0; follow--) {
    *path = 0;
    append(path, folder_length(selector.path) ? "" : "./");
    append(path, selector.path);
    if (follow) follow_links(path);
    replace_last_name(path, nth(archflags_files, tier));
    if (exists(path)) break;
    if (!follow) return complain_of_absence(path), 0;
  }
  struct { word base; const char *path; const void *dynamic; } *link_map;
  handle = dlopen(path, open_mode());
  if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &link_map))
    return complain(" cannot open its build: ", dlerror(), ""), 0;
  build = file_holding(link_map->dynamic);

  const Symbol *symbols = dynamic_table(&build, DT_SYMTAB);
  const Definition *defined = archflags_definitions + (word)tier * archflags_facts.exports;
  for (unsigned i = 0; i < archflags_facts.exports; i++) {
    const Symbol *symbol = symbols + defined[i].symbol;
    if (!segment_at(&build, PT_LOAD, (word)symbol) || symbol->name != defined[i].name)
      return complain(" and ", path, " come from different builds. Install them together."), 0;
  }
  for (unsigned i = 0; i < archflags_facts.exports; i++) {
    const Symbol *symbol = symbols + defined[i].symbol;
    word address = defined[i].symbol ? build.base + symbol->value : 0;
    archflags_addresses[i] =
        (symbol->info & 15) == STT_GNU_IFUNC ? ((word(*)(void))address)() : address;
  }
  return 1;
}

/* ---- Putting the build in the selector's place */

/* The last of `count` pairs whose first number is at most `key`. */
STATIC unsigned last_up_to(const unsigned pairs[][2], unsigned count, word key) {
  unsigned low = 0;
  while (count > 1) {
    unsigned half = count / 2;
    if (pairs[low + half][0] <= key) low += half;
    count -= half;
  }
  return low;
}

/* Where the build's address for a placeholder is kept; null for any other address. */
STATIC const word *replacement(word address) {
  word stub = (address - (word)archflags_stubs) / STUB_SIZE, offset = address - (word)archflags_data;
  unsigned functions = archflags_facts.functions, objects = archflags_facts.exports - functions;
  if (stub < functions) return archflags_addresses + stub;
  if (offset >= (word)(archflags_data_end - archflags_data)) return 0;
  return archflags_addresses + functions + last_up_to(archflags_data_offsets, objects, offset / 8);
}

/* dlopen searches only the global files and the build's own dependencies. The selector's lookups
   have also seen the files that were loaded with it, as the plain library's would have. */
STATIC void borrow(Edit *edit, const Relocation *relocation, word *place) {
  const unsigned *starts = archflags_borrowing_starts + me.tier_plus_one - 1;
  const Borrowing *borrowing = archflags_borrowings + starts[0];
  if (starts[0] == starts[1]) return;
  borrowing += last_up_to((const unsigned(*)[2])borrowing, starts[1] - starts[0], relocation->symbol);
  if (borrowing->symbol != relocation->symbol) return;
  const volatile Lookup *lookup = archflags_lookups + borrowing->lookup;
  word value = lookup->value;
  if (lookup->kind == THREAD_LOCAL) {
    const word *module_and_offset = ((const word *(*)(void))value)();
    if (relocation->type == R_DTPMOD64) store(edit, place, module_and_offset[0]);
    if (relocation->type == R_DTPOFF64) store(edit, place, module_and_offset[1] + relocation->addend);
    return;
  }
  if (lookup->kind == CALL) {
    /* The value is a jump through the selector's PLT, which serves if nothing more direct does. */
    void *direct = dlsym(0, archflags_lookup_names + lookup->name);
    if (direct) value = (word)direct;
    else dlerror();
  }
  if (relocation->type == R_64 || relocation->type == R_GLOB_DAT || relocation->type == R_JUMP_SLOT)
    store(edit, place, value + relocation->addend);
}

STATIC void rebind(Edit *edit, const Relocation *relocation, word *place) {
  if (relocation->type != R_64 && relocation->type != R_GLOB_DAT && relocation->type != R_JUMP_SLOT)
    return;
  const word *real = replacement(*place - relocation->addend);
  if (real && *real) store(edit, place, *real + relocation->addend);
}

STATIC int rebind_file(const Loaded *file, word size, void *unused) {
  visit_symbolic_relocations(file, rebind);
  return 0;
}

/* For lazy binding, dlsym and the files that are loaded later. A value may wrap around. */
STATIC void redirect_symbols(void) {
  Symbol *symbols = dynamic_table(&selector, DT_SYMTAB);
  Symbol *end = symbols + ((const unsigned *)dynamic_table(&selector, DT_HASH))[1];
  unsigned flags = segment_at(&selector, PT_LOAD, (word)symbols)->flags;
  word usual = PROT_READ | (flags & PF_W ? PROT_WRITE : 0) | (flags & PF_X ? PROT_EXEC : 0);
  protect((word)symbols, (word)end, usual | PROT_WRITE);
  for (Symbol *symbol = symbols; symbol < end; symbol++) {
    const word *real = replacement(selector.base + symbol->value);
    if (!real || !symbol->section || (symbol->info & 15) == STT_TLS) continue;
    symbol->value = *real ? *real - selector.base : 0;
    if (!*real) symbol->section = 0;
  }
  protect((word)symbols, (word)end, usual);
}

/* A program has its own copy of each variable that it uses, and has copied a placeholder's zeros. */
STATIC void copy_again(Edit *edit, const Relocation *relocation, word *place) {
  if (relocation->type != R_COPY) return;
  const Symbol *wanted = (const Symbol *)dynamic_table(edit->file, DT_SYMTAB) + relocation->symbol;
  const char *name = (const char *)dynamic_table(edit->file, DT_STRTAB) + wanted->name;
  const Symbol *symbols = dynamic_table(&selector, DT_SYMTAB), *found = 0;
  const char *names = dynamic_table(&selector, DT_STRTAB);
  /* The System V hash table: the count of buckets, that of symbols, the buckets and the chains. */
  const unsigned *table = dynamic_table(&selector, DT_HASH);
  unsigned hash = 0;
  for (const char *letter = name; *letter; letter++) {
    hash = (hash << 4) + (unsigned char)*letter;
    hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
  }
  for (unsigned i = table[2 + hash % table[0]]; i; i = table[2 + table[0] + i]) {
    const char *one = name, *other = names + symbols[i].name;
    while (*one && *one == *other) one++, other++;
    /* Of several versions, the size tells the right one. */
    if (*one == *other && symbols[i].section && (!found || symbols[i].size == wanted->size))
      found = symbols + i;
  }
  if (!found) return;
  volatile char *copy = (volatile char *)place;
  const char *original = (const char *)(selector.base + found->value);
  word size = found->size < wanted->size ? found->size : wanted->size, zeros = 0;
  while (zeros < size && !copy[zeros]) zeros++;
  /* With anything in it, it was copied from another library that has the same symbol. */
  if (zeros < size || !make_writable(edit, (word)place)) return;
  for (word i = 0; i < size; i++)
    if (original[i]) copy[i] = original[i];
}

STATIC int copy_into_program(const Loaded *first, word size, void *unused) {
  visit_symbolic_relocations(first, copy_again);
  return 1;
}

STATIC void prepare(void) {
  if (state != NEW) return;
  state = OPENING;
  me.tree = archflags_facts.tree;
  selector = file_holding(&me);
  int tier = choose_tier();
  const Peer *peer = find_peer(has_failed);
  me.tier_plus_one = tier + 1;
  if (tier < 0) complain_of_cpu();
  else if (peer) append(message, peer->message);
  if (*message || !open_build(tier)) {
    if (archflags_facts.stops_at_load) stop(tier < 0 ? CANNOT_RUN : NOT_FOUND);
    state = FAILED;
#ifndef ARCHFLAGS_EXTENSION
    me.has_failed = 1; /* The extensions that link to it raise the error. */
#endif
    return;
  }
  visit_symbolic_relocations(&build, borrow);
  dl_iterate_phdr(rebind_file, 0);
  redirect_symbols();
  state = PREPARED;
  /* A peer that cannot be prepared keeps its placeholders, so the count is bounded. */
  for (int i = 0; i < 1024 && (peer = find_peer(lends_placeholder)); i++) peer->prepare();
  dl_iterate_phdr(copy_into_program, 0);
}

/* A stub was called while its slot in archflags_addresses is empty. */
HIDDEN word archflags_resolve(unsigned number, int is_import_hook) {
  prepare();
  if (archflags_addresses[number]) return archflags_addresses[number];
  if (!*message)
    complain(state == OPENING ? " was called while its build was being opened."
                              : " lacks a function in this tier that another has.",
             " Build it with --from-baseline ", archflags_name);
#ifdef ARCHFLAGS_EXTENSION
  if (is_import_hook) return (word)fail_import;
#endif
  stop(CANNOT_RUN);
}

/* ---- The build's constructors and destructors, whose tags are hidden from the dynamic loader */

typedef void Constructor(int, char **, char **);

STATIC void start(void) {
  if (state != PREPARED) return;
  state = STARTED;
  word first = dynamic_value(&build, ARCHFLAGS_DEFERRED + DT_INIT);
  word count = dynamic_value(&build, ARCHFLAGS_DEFERRED + DT_INIT_ARRAYSZ) / 8;
  Constructor **array = dynamic_table(&build, ARCHFLAGS_DEFERRED + DT_INIT_ARRAY);
  if (first) ((Constructor *)(build.base + first))(arguments.count, arguments.values, arguments.environment);
  for (word i = 0; i < count; i++) array[i](arguments.count, arguments.values, arguments.environment);
}

STATIC void construct(int count, char **values, char **environment) {
  arguments.count = count, arguments.values = values, arguments.environment = environment;
  /* Another selector's dlopen may have led here, ahead of that library's own constructors. */
  Peer *last = find_peer(is_busy);
  if (last) {
    while (last->waiting) last = last->waiting;
    last->waiting = &me;
    return;
  }
  for (Peer *next = &me; next; next = next->waiting) {
    me.busy_thread = this_thread();
    next->prepare();
    me.busy_thread = 0;
    next->start();
  }
}

STATIC void destruct(void) {
  if (state != STARTED) return;
  word last = dynamic_value(&build, ARCHFLAGS_DEFERRED + DT_FINI);
  word count = dynamic_value(&build, ARCHFLAGS_DEFERRED + DT_FINI_ARRAYSZ) / 8;
  void (**array)(void) = dynamic_table(&build, ARCHFLAGS_DEFERRED + DT_FINI_ARRAY);
  while (count--) array[count]();
  if (last) ((void (*)(void))(build.base + last))();
}

__attribute__((used, section(".init_array"))) static Constructor *constructor = construct;
__attribute__((used, section(".fini_array"))) static void (*destructor)(void) = destruct;
