/* The keys of the chores that watch the store's Secret and the volume that came before it. */
#pragma once

#define CHORE_KEYS "keys"
#define CHORE_VOLUME "volume"
