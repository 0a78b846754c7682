#include "api.h"
#include "level.h"

static int private_counter = 20;
int tier_of_sibling(void) { return tier() == level() ? hidden_tier() : -1; }
int next_of_sibling(void) { return private_counter++; }
