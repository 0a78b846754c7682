# What the selector of one file knows of it. `archflags audit` and `verify` read the note.
{% macro note(type) %}
.section .note.archflags, "a", @note
.balign 4
.long 10, 2f - 1f, {{ type }}
.asciz "archflags"
.balign 4
1: {{ caller() }}
2: .balign 4
{% endmacro %}
{% macro shared(name) %}.globl archflags_{{ name }}; .hidden archflags_{{ name }}; archflags_{{ name }}:{% endmacro %}
{% call note(note_type) %}.ascii {{ string(tiers_note) }}{% endcall %}
.section .note.GNU-stack, "", @progbits

.section .rodata
{{ shared("name") }} .asciz {{ string(name) }}
{{ shared("baseline") }} .asciz {{ string(baseline) }}
{{ shared("files") }} .asciz {{ strings(files) }}
{{ shared("link_folders") }} .asciz {{ strings(link_folders) }}
{% if library %}
{% include "selector/library.s" %}
{% endif %}
