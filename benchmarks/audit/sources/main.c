int largest(const int *, int), bits(const int *, int), mean(const int *, int);

int main(int argc, char **argv) {
    static int values[999] = {1, 2, 3};
    int count = 998 + argc;
    return largest(values, count) + bits(values, count) + mean(values, count) == 0;
}
