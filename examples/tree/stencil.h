/* One step of heat flow along a rod. */
void diffuse(const float *from, float *to, int cells);

/* The widest vectors that the library was compiled for. */
const char *built_for(void);
