project('checksum', 'c')

python = import('python').find_installation(pure: false)
# The hook replaces -march=native with the fleet's baseline.
python.extension_module('checksum', 'checksum.c', c_args: ['-O3', '-march=native'], install: true)
