#include <stdio.h>

#include "stencil.h"

enum { CELLS = 1024, STEPS = 10000 };
static float rod[2][CELLS];

int main(void) {
  for (int i = 0; i < CELLS; i++) rod[0][i] = i < CELLS / 2 ? 100 : 20;
  for (int step = 0; step < STEPS; step++) diffuse(rod[step % 2], rod[1 - step % 2], CELLS);
  printf("%.4f degrees, with %s\n", rod[0][CELLS / 2], built_for());
}
