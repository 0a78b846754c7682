#include "api.h"

int other_tier() { inline_counter++; singleton().uses++; return inline_level(); }
