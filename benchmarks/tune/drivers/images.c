/* program jpeg|png|resize: stb's codecs and resampler on a noisy gradient. */
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#include "stb_image.h"
#include "stb_image_resize.h"
#include "stb_image_write.h"

enum { WIDTH = 900, HEIGHT = 700 };
static unsigned char pixels[WIDTH * HEIGHT * 3], result[1 << 23];
static int length;

static void append(void *unused, void *data, int size) {
  memcpy(result + length, data, size);
  length += size;
}

static void decode(void) {
  int width, height, channels;
  free(stbi_load_from_memory(result, length, &width, &height, &channels, 3));
}

int main(int argc, char **argv) {
  for (int i = 0; i < WIDTH * HEIGHT * 3; i++)
    pixels[i] = i / 3 % WIDTH / 4 + i / 9 / WIDTH * (i % 3) + (2654435761u * i * i >> 29);
  for (int round = 0; round < 2; round++, length = 0) {
    if (*argv[1] == 'j') stbi_write_jpg_to_func(append, 0, WIDTH, HEIGHT, 3, pixels, 90);
    if (*argv[1] == 'p') stbi_write_png_to_func(append, 0, WIDTH, HEIGHT / 6, 3, pixels, 0);
    if (*argv[1] == 'r') stbir_resize_uint8(pixels, WIDTH, HEIGHT, 0, result, 1300, 900, 0, 3);
    else decode();
  }
}
