#include <stdlib.h>

void qrfac_(int *, int *, double *, int *, int *, int *, int *, double *, double *, double *);

int main(int count, char **words) {
  enum { SIZE = 200 };
  static double matrix[SIZE * SIZE], diagonal[SIZE], norms[SIZE], work[SIZE];
  int size = SIZE, pivot = 1, order[SIZE];
  for (int round = count < 2 ? 0 : atoi(words[1]); round; round--) {
    for (int i = 0; i < SIZE * SIZE; i++) matrix[i] = rand() % 1000;
    qrfac_(&size, &size, matrix, &size, &pivot, order, &size, diagonal, norms, work);
  }
}
