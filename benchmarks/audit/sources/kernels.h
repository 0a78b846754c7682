/* Plain loops that compile differently at each level. NAME and ATTRIBUTES come from the includer. */
ATTRIBUTES int NAME(largest)(const int *values, int count) {
    int best = 0;
    for (int i = 0; i < count; i++) best = values[i] * 3 > best ? values[i] * 3 : best;
    return best;
}

ATTRIBUTES int NAME(bits)(const int *values, int count) {
    int total = 0;
    for (int i = 0; i < count; i++) total += __builtin_popcount(values[i] << (count & 7));
    return total;
}

ATTRIBUTES int NAME(mean)(const int *values, int count) {
    long long total = 0;
    for (int i = 0; i < count; i++) total += (long long)(values[i] * 1.5);
    return count ? total / count : 0;
}
