# Made by archflags. These files were not built under the present rules, so Make builds them again.
archflags_this := $(lastword $(MAKEFILE_LIST))
archflags_stale := @files@
archflags_space := $(subst ,, )
archflags_below = $(subst $(archflags_space),?,$1)/%
archflags_from = $(patsubst $(archflags_below),$2%,$(filter $(archflags_below),$(archflags_stale)))
$(subst ?,\ ,$(archflags_stale) $(call archflags_from,$(CURDIR),) \
  $(call archflags_from,$(subst ?, ,$(abspath $(subst $(archflags_space),?,$(CURDIR))/..)),../)): \
  .EXTRA_PREREQS := $(archflags_this)
# Makefiles find their own folder by the first word of this list.
MAKEFILE_LIST := $(filter-out $(archflags_this),$(MAKEFILE_LIST))
