# The placeholders of a library's selector, and the tables that library.c describes.
{% call note(peer_note_type) %}.ascii {{ string(peer_mark) }}{% endcall %}
{% macro define(symbols) %}
{% for symbol in symbols %}
.{{ "weak" if symbol.binding == "weak" else "globl" }} "{{ symbol.label }}"
.type "{{ symbol.label }}", @{{ symbol.type }}
{% if symbol.binding == "unique" %}
.type "{{ symbol.label }}", @gnu_unique_object
{% endif %}
.size "{{ symbol.label }}", {{ symbol.size }}
{% if symbol.versioned %}
.symver "{{ symbol.label }}", {{ symbol.versioned }}
{% endif %}
"{{ symbol.label }}":
{% endfor %}
{% endmacro %}

.section .rodata
.balign 8
{{ shared("facts") }} .quad {{ tree }}
.long {{ library.functions|length }}, {{ library.functions|length + library.objects|length }}
.long {{ library.lookups|length }}, {{ stops_at_load|int }}
{{ shared("definitions") }}
{% for definitions in library.definitions %}{% for symbol, name in definitions %}
.long {{ symbol }}, {{ name }}
{% endfor %}{% endfor %}
{{ shared("borrowings") }}
{% for borrowings in library.borrowings %}{% for symbol, lookup in borrowings %}
.long {{ symbol }}, {{ lookup }}
{% endfor %}{% endfor %}
{{ shared("borrowing_starts") }} .long 0
{% for _ in library.borrowings %}
.long {{ library.borrowings[:loop.index]|map("length")|sum }}
{% endfor %}
{{ shared("data_offsets") }}
{% for _ in library.objects %}
.long (.Ldata{{ loop.index0 }} - archflags_data) >> 3, 0
{% endfor %}
{{ shared("lookup_names") }}
{% for lookup in library.lookups if lookup.kind.name == "CALL" %}
.Lname{{ lookup.number }}: .asciz {{ string(lookup.name) }}
{% endfor %}

.section .data.rel.ro, "aw"
.balign 8
{{ shared("lookups") }}
{% for lookup in library.lookups %}
{% if lookup.is_weak %}
.weak "{{ lookup.name }}"
{% endif %}
{% if lookup.kind.name == "ADDRESS" %}
.quad "{{ lookup.name }}"
{% else %}
.quad .Llookup{{ lookup.number }}
{% endif %}
.long {{ lookup.kind.value }}, {{ ".Lname%d - archflags_lookup_names" % lookup.number if lookup.kind.name == "CALL" else 0 }}
{% endfor %}

.text
{% for lookup in library.lookups %}
{% if lookup.kind.name == "CALL" %}
.Llookup{{ lookup.number }}: endbr64; jmp "{{ lookup.name }}"@PLT
{% elif lookup.kind.name == "THREAD_LOCAL" %}
.Llookup{{ lookup.number }}: endbr64; lea "{{ lookup.name }}"@tlsgd(%rip), %rax; ret
{% endif %}
{% endfor %}

# A stub runs only for a caller that comes before the selector's constructor, or kept its address.
.balign 16
{{ shared("stubs") }}
{% for placeholder in library.functions %}
{{ define(placeholder.symbols) -}}
endbr64; mov ${{ loop.index0 }}, %r11d; jmp {{ ".Lhook" if placeholder.is_import_hook else ".Lcall" }}; .balign 16
{% endfor %}
.Lhook: or $1 << 31, %r11d
.Lcall: push %rax
    mov %r11d, %eax
    btr $31, %eax
    lea archflags_addresses(%rip), %r10
    mov (%r10, %rax, 8), %r10
    test %r10, %r10
    jnz 1f
    push %rdi; push %rsi; push %rdx; push %rcx; push %r8; push %r9; push %rbp
    mov %rsp, %rbp
    sub $512, %rsp
    and $-16, %rsp
    fxsave (%rsp)
    mov %eax, %edi
    mov %r11d, %esi
    shr $31, %esi
    call archflags_resolve
    mov %rax, %r10
    fxrstor (%rsp)
    leave
    pop %r9; pop %r8; pop %rcx; pop %rdx; pop %rsi; pop %rdi
1:  pop %rax
    jmp *%r10

.bss
.balign 8
{{ shared("addresses") }} .zero {{ 8 * (library.functions|length + library.objects|length + 1) }}
# The linker takes the size and the alignment of a program's copy from these.
{{ shared("data") }}
{% for placeholder in library.objects %}
.balign {{ [placeholder.alignment, 8]|max }}
.Ldata{{ loop.index0 }}:
{{ define(placeholder.symbols) -}}
.zero {{ [placeholder.size, 1]|max }}
{% endfor %}
{{ shared("data_end") }}

# Other files may have compiled in where a thread-local variable lies, so it lives here for good.
{% for placeholder in library.thread_locals %}
.section {{ '.tdata, "awT", @progbits' if placeholder.content else '.tbss, "awT", @nobits' }}
.balign {{ placeholder.alignment }}
{{ define(placeholder.symbols) -}}
{{ ".ascii " + string(placeholder.content) if placeholder.content else ".zero %d" % placeholder.size }}
{% endfor %}
