# An ordinary Makefile: it knows nothing of archflags.
PREFIX ?= /usr
CFLAGS ?= -O3 -march=native

heat: main.c libstencil.so
	$(CC) $(CFLAGS) main.c -o $@ -L. -lstencil -Wl,-rpath,'$$ORIGIN/../lib'

libstencil.so: stencil.c stencil.h
	$(CC) $(CFLAGS) -shared -fPIC stencil.c -o $@

# For an image with nothing else in it.
heat-static: main.c stencil.c stencil.h
	$(CC) $(CFLAGS) -static main.c stencil.c -o $@

install: heat
	install -D heat $(DESTDIR)$(PREFIX)/bin/heat
	install -D libstencil.so $(DESTDIR)$(PREFIX)/lib/libstencil.so
	install -D -m 644 stencil.h $(DESTDIR)$(PREFIX)/include/stencil.h
