/* An rtld-audit(7) module for a tier that this machine cannot run. When a step of the build loads
   a library from the tier's folder, it gets the one from the baseline's. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

unsigned la_version(unsigned version) { return version; }

char *la_objsearch(const char *name, void *cookie, unsigned flag) {
  static char real[PATH_MAX], twin[PATH_MAX];
  const char *own = getenv("ARCHFLAGS_OWN"), *baseline = getenv("ARCHFLAGS_STAND_IN");
  (void)cookie, (void)flag;
  if (!own || !baseline || !strchr(name, '/') || !realpath(name, real)) return (char *)name;
  size_t size = strlen(own);
  if (strncmp(real, own, size) || real[size] != '/') return (char *)name;
  if (snprintf(twin, sizeof twin, "%s%s", baseline, real + size) >= PATH_MAX) return (char *)name;
  return access(twin, R_OK) ? (char *)name : twin;
}
