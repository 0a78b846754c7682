/* The ELF files that the process has loaded, and changing their relocated words. */
typedef struct { unsigned type, flags; word offset, address, physical, file_size, size, align; } Segment;
typedef struct { unsigned name; unsigned char info, other; unsigned short section; word value, size; } Symbol;
typedef struct { word offset; unsigned type, symbol; word addend; } Relocation;
/* The start of struct dl_phdr_info. */
typedef struct { word base; const char *path; const Segment *segments; unsigned short count; } Loaded;
int dl_iterate_phdr(int (*)(const Loaded *, word, void *), void *);

enum { PT_LOAD = 1, PT_DYNAMIC, PT_NOTE = 4, PT_GNU_RELRO = 0x6474e552, PF_X = 1, PF_W };
enum { DT_PLTRELSZ = 2, DT_HASH = 4, DT_STRTAB, DT_SYMTAB, DT_RELA, DT_RELASZ, DT_INIT = 12, DT_FINI };
enum { DT_JMPREL = 23, DT_INIT_ARRAY = 25, DT_FINI_ARRAY, DT_INIT_ARRAYSZ, DT_FINI_ARRAYSZ };
enum { DT_RELACOUNT = 0x6ffffff9, STT_TLS = 6, STT_GNU_IFUNC = 10, PAGE = 4096 };
enum { R_64 = 1, R_COPY = 5, R_GLOB_DAT, R_JUMP_SLOT, R_DTPMOD64 = 16, R_DTPOFF64 };
enum { PROT_READ = 1, PROT_WRITE, PROT_EXEC = 4 };

STATIC const Segment *segment_at(const Loaded *file, unsigned type, word address) {
  for (const Segment *part = file->segments; part < file->segments + file->count; part++)
    if (part->type == type && address - file->base - part->address < part->size) return part;
  return 0;
}

STATIC word dynamic_value(const Loaded *file, word tag) {
  for (const Segment *part = file->segments; part < file->segments + file->count; part++)
    if (part->type == PT_DYNAMIC)
      for (const word *entry = (const word *)(file->base + part->address); *entry; entry += 2)
        if (*entry == tag) return entry[1];
  return 0;
}

/* glibc has added the base to some entries, and musl to none. */
STATIC void *dynamic_table(const Loaded *file, word tag) {
  word address = dynamic_value(file, tag);
  return (void *)(segment_at(file, PT_LOAD, address) ? address : address + file->base);
}

STATIC int fill_if_holder(const Loaded *file, word size, void *wanted) {
  if (!segment_at(file, PT_LOAD, ((Loaded *)wanted)->base)) return 0;
  *(Loaded *)wanted = *file;
  return 1;
}

STATIC Loaded file_holding(const void *address) {
  Loaded found = {(word)address, 0, 0, 0};
  dl_iterate_phdr(fill_if_holder, &found);
  return found;
}

STATIC void protect(word start, word end, word how) {
  if (!system_call(10 /* mprotect */, start & -PAGE, end - (start & -PAGE), how)) return;
  complain(" cannot put its build in its place", ": the system refuses mprotect.", "");
  stop(CANNOT_RUN);
}

/* A file that is being changed, and the pages of its RELRO once they have been made writable. */
typedef struct { const Loaded *file; word start, end; } Edit;

STATIC int make_writable(Edit *edit, word address) {
  const Segment *load = segment_at(edit->file, PT_LOAD, address);
  const Segment *relro = edit->end ? 0 : segment_at(edit->file, PT_GNU_RELRO, address);
  if (relro) {
    edit->start = (edit->file->base + relro->address) & -PAGE;
    edit->end = (edit->file->base + relro->address + relro->size) & -PAGE;
    protect(edit->start, edit->end, PROT_READ | PROT_WRITE);
  }
  return load && load->flags & PF_W;
}

STATIC void store(Edit *edit, word *place, word value) {
  if (*place != value && make_writable(edit, (word)place)) *place = value;
}

typedef void Visitor(Edit *, const Relocation *, word *place);

STATIC void visit_symbolic_relocations(const Loaded *file, Visitor *visit) {
  Edit edit = {file, 0, 0};
  for (int plt = 0; plt < 2; plt++) {
    const Relocation *table = dynamic_table(file, plt ? DT_JMPREL : DT_RELA);
    word count = dynamic_value(file, plt ? DT_PLTRELSZ : DT_RELASZ) / sizeof *table;
    for (word i = plt ? 0 : dynamic_value(file, DT_RELACOUNT); i < count; i++)
      if (table[i].symbol) visit(&edit, &table[i], (word *)(file->base + table[i].offset));
  }
  if (edit.end) protect(edit.start, edit.end, PROT_READ);
}
